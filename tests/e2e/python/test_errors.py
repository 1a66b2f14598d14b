"""rrun's own failures raise, in the words of the command line. A job's failure does not."""

import pickle
from pathlib import Path

import pytest

import rrun
from e2e.harness import Rrun

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("status", [3, 124, 125, 130, 255])
def test_any_exit_status_can_be_the_jobs_own(status: int) -> None:
    run = rrun.launch(f"echo 'rrun: error: not really' >&2; exit {status}")
    assert (run.state, run.exit_code, run.error) == ("failed", status, None)
    assert rrun.get(run.id).wait().exit_code == status


def test_a_limit_is_an_ending_and_not_an_error() -> None:
    run = rrun.launch("sleep 1000", max_time=1)
    assert (run.state, run.exit_code) == ("limit", 124)
    assert run.error.startswith("the job was stopped by --max-time")
    with pytest.raises(rrun.JobError, match=run.error):
        run.check()


def test_a_bad_value_raises_what_the_command_line_prints(here: Rrun) -> None:
    with pytest.raises(rrun.Error) as raised:
        rrun.launch("true", max_time="soon")
    error = raised.value
    assert error.message == "max_time: 'soon' is not a duration"
    printed = here.run("launch", "--max-time", "soon", "--", "true", status=125).err
    assert printed == f"rrun: error: {error.message.replace('max_time', '--max-time')}\n  {error.cure}\n"
    assert (str(error), error.run, rrun.runs()) == (f"{error.message}\n{error.cure}", None, [])


def test_an_unknown_run_raises_what_the_command_line_prints(here: Rrun) -> None:
    with pytest.raises(rrun.Error) as raised:
        rrun.get("nothing")
    assert raised.value.message == "there is no run 'nothing'"
    assert (
        here.run("show", "nothing", status=125).err == f"rrun: error: {raised.value.message}\n  {raised.value.cure}\n"
    )


def test_a_run_that_rrun_could_not_carry_out_comes_with_the_error(here: Rrun) -> None:
    with pytest.raises(rrun.Error, match="Connection refused") as raised:
        rrun.launch("true", on="ssh://127.0.0.1:9", boot_timeout=1)
    run = raised.value.run
    assert (run.id, run.state, run.exit_code) == (here.show()["id"], "failed", 125)
    with pytest.raises(rrun.Error, match="Connection refused"):
        run.wait()


def test_an_error_survives_the_way_to_another_process() -> None:
    error = rrun.Error("it broke", "Mend it.", rrun.launch("true"))
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.cure, copy.run) == ("it broke\nMend it.", "Mend it.", error.run)


def test_a_misspelt_option_is_a_type_error() -> None:
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'imgae'\. Did you mean 'image'\?"):
        rrun.launch("true", imgae="debian")


@pytest.mark.parametrize("value", [object(), {"no", "order"}])
def test_a_value_with_no_form_as_text_is_a_type_error(value: object) -> None:
    with pytest.raises(TypeError, match=f"cannot pass a {type(value).__name__} to a job"):
        rrun.launch("true", params={"model": value})


@pytest.mark.parametrize(
    ("command", "message"),
    [(None, "there is no command to run"), (["echo", "a\0b"], "NUL"), ("x" * 2_000_000, "limit of 256")],
    ids=["none", "nul", "huge"],
)
def test_a_command_that_cannot_be_run_is_refused(command: str | list[str] | None, message: str) -> None:
    with pytest.raises(rrun.Error, match=message):
        rrun.launch(command)
    assert rrun.runs() == []


def test_a_launch_whose_arguments_never_arrive_starts_nothing(here: Rrun) -> None:
    here.write("rrun.yaml", "command: 'true'")
    here.run("launch", "--overlay=-", status=125)
    assert rrun.runs() == []


def test_a_missing_program_is_named(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("RRUN_PROGRAM", str(tmp_path / "gone"))
    with pytest.raises(rrun.Error, match=f"cannot find the program '{tmp_path}/gone'"):
        rrun.runs()


def test_a_program_that_dies_is_an_error(here: Rrun, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RRUN_PROGRAM", str(here.write("dying", "#!/bin/sh\necho farewell >&2\nkill -9 $$\n", 0o755)))
    with pytest.raises(rrun.Error, match="rrun was killed by signal 9\nfarewell"):
        rrun.launch("true")
