"""The commands around a launch, for people and for programs."""

import json
import signal
import sys
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, events, sh, until_exists


def start_held(rrun: Rrun, *options: str) -> tuple[str, Path]:
    """A detached job that has printed, and that goes on to fail with 3 once the returned file exists."""
    gate = rrun.project.parent / "go"
    script = f"echo first; echo aside >&2; {until_exists(gate)}; echo second | tee model; exit 3"
    run = rrun.detach(*options, "--", "sh", "-c", script)
    rrun.wait_for_output("first")
    return run, gate


def test_detach_prints_the_id_alone_and_the_run_ends_by_itself(rrun: Rrun, tmp_path: Path) -> None:
    result = sh(rrun, f"echo noise; {until_exists(tmp_path / 'go')}; echo 1 >model", "--detach")
    record = rrun.show()
    assert result.out == record["id"] + "\n"
    assert (record["state"], record["exit_code"]) == ("running", None)
    (tmp_path / "go").touch()
    lab.wait_until(lambda: not rrun.processes(), 120)
    assert (Path(record["results"]) / "model").read_text() == "1\n"


def test_a_detached_launch_that_cannot_start_fails(rrun: Rrun) -> None:
    assert sh(rrun, "true", "--detach", "--on", "ssh://127.0.0.1:9", status=125).out == ""


def test_attach_wait_and_logs_follow_a_run_to_its_end(rrun: Rrun) -> None:
    run, gate = start_held(rrun)
    attach, wait, logs = rrun.start("attach", run), rrun.start("wait", run), rrun.start("logs", "-f", run)
    gate.touch()
    assert finish(attach, 3).out == finish(logs, None).out == "first\nsecond\n"
    waited = finish(wait, 3)
    assert (waited.out, waited.err) == ("", "")
    assert rrun.results() == {"model": b"second\n"}
    assert rrun.run("attach", run, status=3).out == "first\nsecond\n"


@pytest.mark.parametrize("command", [("attach",), ("logs", "-f")], ids=["attach", "logs"])
def test_ctrl_c_only_detaches_a_follower(rrun: Rrun, command: tuple[str, ...]) -> None:
    run, gate = start_held(rrun)
    follower = rrun.start(*command, run)
    assert follower.stdout.readline() == b"first\n"
    follower.send_signal(signal.SIGINT)
    finish(follower, 130)
    gate.touch()
    rrun.run("wait", run, status=3)


def test_cancel_kills_a_job_that_outstays_its_grace(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "grace: 0.2s\ndetach: true\n")
    sh(rrun, "trap '' TERM; echo ready; sleep 600")
    rrun.wait_for_output("ready")
    record = rrun.json("cancel", "last")
    assert (record["state"], record["exit_code"]) == ("cancelled", 130)
    rrun.run("wait", "last", status=130)


def test_cancelling_a_finished_run_changes_nothing(rrun: Rrun) -> None:
    sh(rrun, "true")
    assert rrun.json("cancel", "last")["state"] == "succeeded"


def test_a_run_is_found_by_id_prefix_name_or_last(rrun: Rrun) -> None:
    runs = [rrun.json("launch", "--name", name, "--", "true")["id"] for name in ("sweep", "sweep", "lr 0.1")]
    found = [rrun.show(name)["id"] for name in (runs[0], runs[0][:7], "sweep", "lr 0.1", "last")]
    assert found == [runs[0], runs[0], runs[1], runs[2], runs[2]]
    assert_says(rrun.run("show", "swepe", status=125).err, "swepe", "sweep")
    assert {record["id"] for record in rrun.json("ls")} == set(runs)
    assert_says(rrun.run("ls").out, *runs, "succeeded")


def test_help_says_which_operands_are_needed(rrun: Rrun) -> None:
    assert "Usage: rrun show RUN [OPTIONS]\n" in rrun.run("show", "--help").out
    assert "Usage: rrun ls [OPTIONS]\n" in rrun.run("ls", "--help").out


def test_with_no_runs_ls_is_empty_and_last_is_an_error(rrun: Rrun) -> None:
    assert rrun.json("ls") == []
    for command in ("show", "logs", "attach", "wait", "cancel"):
        assert "run" in rrun.run(command, "last", status=125).err


def test_json_is_alone_on_stdout_and_the_same_from_every_command(rrun: Rrun) -> None:
    result = sh(rrun, "echo out; echo err >&2; sleep 0.2; exit 3", "--json", "--wait-cleanup", status=3)
    assert "\nout\n" in result.err
    record = json.loads(result.out)
    expected = {"name": "project", "state": "failed", "exit_code": 3, "attempts": 1, "cost_usd": 0}
    assert {key: record[key] for key in expected} == expected
    seconds = record["seconds"]
    assert seconds["total"] == pytest.approx(sum(seconds[p] for p in ("startup", "execution", "termination")), abs=0.01)
    assert rrun.show() == record
    assert [run | {"metrics": {}, "step": None, "curves": {}} for run in rrun.json("ls")] == [record]
    for command in ("attach", "wait"):
        assert json.loads(rrun.run(command, "--json", "last", status=3).out) == record
    assert rrun.json("logs", "last") == {"id": record["id"], "stdout": "out\n", "stderr": "err\n"}
    assert_says(rrun.run("show", "last").out, record["id"], "failed", "exit 3", record["results"])


def test_json_stays_valid_when_command_and_output_are_not_text(rrun: Rrun) -> None:
    rrun.run("launch", "--", "printf", b"\xff\x01ok")
    assert rrun.json("logs", "last")["stdout"].endswith("\x01ok")
    assert rrun.json("ls")[0]["command"].startswith("printf")


def test_events_tell_the_story_as_json_lines(rrun: Rrun, tmp_path: Path) -> None:
    rrun.write("a.py")
    sh(rrun, "echo 1 >model", "--events", tmp_path / "events", "--quiet")
    story = events(tmp_path / "events")
    assert [event["phase"] for event in story if event["type"] == "begin"][:4] == [
        "connect",
        "upload",
        "run",
        "collect",
    ]
    assert (story[0]["type"], story[-1]["type"], story[-1]["record"]["state"]) == ("created", "finished", "succeeded")
    assert {event["run"] for event in story} == {rrun.show()["id"]}


def test_several_launches_at_once_keep_apart(rrun: Rrun) -> None:
    launches = [rrun.start("launch", "--wait-cleanup", "--", "echo", str(number)) for number in range(6)]
    assert [finish(launch).out for launch in launches] == [f"{number}\n" for number in range(6)]
    assert [record["state"] for record in rrun.json("ls")] == ["succeeded"] * 6
    assert rrun.processes() == []


def test_init_writes_a_job_file_that_runs_and_never_overwrites(rrun: Rrun) -> None:
    rrun.env["PATH"] = f"{Path(sys.executable).parent}:{rrun.env['PATH']}"
    rrun.write("main.py", "print('trained')")
    assert rrun.json("init") == {"path": str(rrun.project / "rrun.yaml")}
    assert rrun.run("launch").out == "trained\n"
    mine = rrun.write("rrun.yaml", "# mine")
    assert "exists" in rrun.run("init", status=125).err
    assert mine.read_text() == "# mine"


def test_state_follows_xdg_and_else_lies_in_the_home_folder(rrun: Rrun, tmp_path: Path) -> None:
    del rrun.env["RRUN_HOME"]
    sh(rrun, "true", "--wait-cleanup")
    assert (tmp_path / "user/.local/state/rrun").stat().st_mode & 0o777 == 0o700
    rrun.env["XDG_STATE_HOME"] = str(tmp_path / "xdg")
    sh(rrun, "true", "--wait-cleanup")
    assert len(rrun.json("ls")) == 1
    assert (tmp_path / "xdg/rrun").is_dir()
