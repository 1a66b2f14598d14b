"""A trial or a stage has all that a run of its own would have."""

import shutil
import subprocess
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import MIB, files_in, gate, on, sh, until
from e2e.series.support import Tally, members, outputs, states, write_stages

pytestmark = pytest.mark.account(kind="light")


def test_trials_that_are_given_one_folder_each_get_their_own_in_it(rrun: Rrun) -> None:
    job = sh("""echo '{"sum": '$(({lr} + {seed}))'}' >metrics.json""")
    rrun.run("launch", "--results", "out/{lr}", "--matrix", "lr=10,20", "--matrix", "seed=1,2", *job)
    folders = ("10/trial-1", "10/trial-2", "20/trial-3", "20/trial-4")
    assert files_in(rrun.project / "out").keys() == {f"{folder}/metrics.json" for folder in folders}
    assert [trial["metrics"]["sum"] for trial in members(rrun)] == [11, 12, 21, 22]


def test_a_trial_shows_no_metrics_that_another_run_left_in_its_folder(rrun: Rrun) -> None:
    rrun.write("out/trial-1/metrics.jsonl", '{"loss": 9}\n')
    rrun.run("launch", "--results", "out", "--matrix", "n=1", *sh("""echo '{"loss": '{n}'}' >metrics.json"""))
    assert members(rrun)[0]["metrics"] == {"loss": 1}


def test_an_env_file_reaches_no_other_stage_and_no_disk(rrun: Rrun) -> None:
    rrun.write("secrets.env", "KEY=sekrit0123456789\n")
    write_stages(rrun, prepare="ls -A", train={"command": "exit ${#KEY}", "env_file": "secrets.env"})
    assert rrun.run("launch", "--wait-cleanup", status=16).out == "rrun.yaml\n"
    assert [name for name, content in files_in(rrun.home).items() if b"sekrit" in content] == []


def test_a_later_stage_gets_a_large_file_as_it_was(rrun: Rrun, tally: Tally) -> None:
    large = rrun.write("large", b"a" * 17 * MIB)
    write_stages(rrun, one=f"{tally.sign('one')}; {tally.wait()}", two="stat -c '%a %s' large")
    run = rrun.detach()
    tally.wait_for(1)
    large.chmod(0o600)
    tally.open()
    assert rrun.run("attach", run).out == f"644 {17 * MIB}\n"


def test_a_result_that_is_edited_between_stages_is_handed_on_and_that_is_said(rrun: Rrun, tally: Tally) -> None:
    write_stages(rrun, one="echo made >a; touch b", two=f"{tally.sign('two')}; {tally.wait()}", three="cat a")
    run = rrun.detach("--results", "out")
    tally.wait_for(1)
    rrun.write("out/one/a", "mine\n")
    (rrun.project / "out/one/b").unlink()
    tally.open()
    result = rrun.run("attach", run)
    assert result.out == "mine\n"
    assert_says(result.err, "as they are now: a", "not sent: b")


def test_a_result_that_had_to_go_beside_a_local_file_is_handed_on(rrun: Rrun, tally: Tally) -> None:
    write_stages(rrun, one=f"{tally.sign('one')}; {tally.wait()}; echo made >a", two="cat a")
    run = rrun.detach("--results", "out")
    tally.wait_for(1)
    rrun.write("out/one/a", "mine\n")
    tally.open()
    assert rrun.run("attach", run).out == "made\n"


def test_a_cached_stage_leaves_its_own_results_and_sets_others_aside(rrun: Rrun) -> None:
    write_stages(rrun, train="cat code >model")
    rrun.write(".gitignore", "out\n")
    for code, options in (("A", ()), ("B", ("--results", "out")), ("A", ("--results", "out"))):
        rrun.write("code", code)
        said = rrun.run("launch", *options).err
    assert (states(rrun), (rrun.project / "out/train/model").read_text()) == (["cached"], "A")
    aside = f"out/train/.rrun-aside/{rrun.show()['id']}/replaced"
    assert (aside in said, files_in(rrun.project / aside)) == (True, {"model": b"B"})
    shutil.rmtree(rrun.project / "rrun-results")
    assert (rrun.project / "out/train/model").read_text() == "A"


def test_a_stages_folder_may_be_a_link_of_the_users(rrun: Rrun, tmp_path: Path) -> None:
    (large_disk := tmp_path / "large-disk").mkdir()
    (rrun.project / "out").mkdir()
    (rrun.project / "out/train").symlink_to(large_disk)
    write_stages(rrun, train="echo weights >model")
    rrun.run("launch", "--results", "out")
    assert files_in(large_disk) == {"model": b"weights\n"}


def test_the_files_of_all_nodes_are_handed_on_and_cached(rrun: Rrun, account: lab.Account) -> None:
    train = {"on": "m6i.large", "nodes": 2, "command": "mkdir c; echo $RRUN_NODE_RANK | tee c/$RRUN_NODE_RANK >log"}
    write_stages(rrun, {"image": "none"}, train=train, merge={"on": "local", "command": "cat c/0 c/1 log node-1/log"})
    assert rrun.run("launch", "--wait-cleanup").out.endswith("0\n1\n0\n1\n")
    first = rrun.results()
    rrun.run("launch", "--wait-cleanup")
    assert (states(rrun), rrun.results(), len(account.machines)) == (["cached"] * 2, first, 2)


@pytest.mark.parametrize("target", [(), on()], ids=["local", "ec2"])
def test_a_trial_that_cannot_be_collected_halts_no_other(rrun: Rrun, account: lab.Account, target: tuple) -> None:
    (full := rrun.project / "out/trial-1").mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", full], check=True)
    try:
        job = sh("head -c 100000 /dev/urandom >model-{n}")
        result = rrun.run("launch", *target, "--results", "out", "--matrix", "n=1,2,3", *job, status=125)
    finally:
        subprocess.run(["umount", "--lazy", full], check=True)
    assert states(rrun) == ["parked", "succeeded", "succeeded"]
    assert_says(result.err, "trial-1", "No space left", f"rrun attach {rrun.show()['id']}")
    assert account.computing() == []

    rrun.run("attach", "--wait-cleanup", "last")
    assert (rrun.results().keys(), account.leftovers()) == ({f"trial-{n}/model-{n}" for n in (1, 2, 3)}, [])


def test_a_trial_that_cannot_be_started_halts_no_other(rrun: Rrun, tally: Tally) -> None:
    for n in (1, 2, 3):
        rrun.write(f"{n}.env", f"N={n}")
    run = rrun.detach("--matrix", "n=1,2,3", "--env-file", "{n}.env", *sh(f"{tally.sign('$N')}; {tally.wait()}; ls"))
    tally.wait_for(1)
    (rrun.project / "2.env").unlink()
    tally.open()
    assert "2.env" in rrun.run("wait", run, status=125).err
    rrun.write("2.env", "N=2")
    rrun.run("wait", run)
    assert (tally.signed, outputs(rrun)) == (["1", "3", "2"], [""] * 3)


def two_instances(rrun: Rrun) -> str:
    run = rrun.detach(*on(), "--matrix", "n=1,2,3", "--parallel", "2", *sh(f": {{n}}; {gate()}"))
    until(lambda: states(rrun).count("running") == 2, "two trials")
    return run


@pytest.mark.slow
def test_down_on_one_instance_says_that_the_sweep_ends(rrun: Rrun, account: lab.Account) -> None:
    run = two_instances(rrun)
    assert_says(rrun.run("down", account.machines[0].id).err, f"whole sweep {run}", f"rrun retry {run}")
    rrun.run("wait", "--wait-cleanup", run, status=130)
    assert (len(account.machines), account.leftovers()) == (2, [])


@pytest.mark.slow
def test_after_down_with_no_client_the_sweep_is_shown_as_over(rrun: Rrun, account: lab.Account) -> None:
    two_instances(rrun)
    rrun.die()
    rrun.run("down", "--all")
    assert ([run["state"] for run in rrun.json("ls")], account.computing()) == (["cancelled"], [])


def test_a_retry_sets_aside_what_the_failed_try_left(rrun: Rrun, tmp_path: Path) -> None:
    script = f"echo {{x}} >whole; [ -e {tmp_path}/mended ] || {{ mkdir parts; echo torn >parts/1; exit 1; }}"
    rrun.run("launch", "--matrix", "x=1", *sh(script), status=1)
    (failed,) = members(rrun)
    (tmp_path / "mended").touch()
    rrun.run("retry", "last")
    results = Path(failed["results"])
    assert sorted(path.name for path in results.iterdir()) == [".rrun-aside", "whole"]
    assert files_in(results / ".rrun-aside" / failed["id"] / "replaced") == {"whole": b"1\n", "parts/1": b"torn\n"}


def test_a_folder_for_each_trial_is_named_and_not_sent(rrun: Rrun) -> None:
    for _ in range(2):
        rrun.run("launch", "--results", "out/{x}", "--matrix", "x=1,2", *sh("test ! -e out/1 && echo {x} >value"))
    assert rrun.results() == {"1/value": b"1\n", "2/value": b"2\n"}


def test_a_value_reaches_an_exported_function(rrun: Rrun) -> None:
    script = 'f() { echo "[{v}]" >got; }; export -f f; echo 1 | xargs bash -c f'
    rrun.run("launch", "--matrix", "v=two words", "--", "bash", "-c", script)
    assert rrun.results() == {"trial-1/got": b"[two words]\n"}
