"""KeyboardInterrupt cancels a launch, and only detaches from a wait."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.python.programs import read_until, start_python, wait_for

SAVES_ON_SIGTERM = "trap 'echo saved >checkpoint; echo bye; exit' TERM; echo ready; while :; do sleep 0.05; done"


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to the process", "to its group, as a terminal does"])
def test_an_interrupted_launch_cancels_and_collects_before_it_raises(
    computer: Rrun, send: Callable[[int, int], None]
) -> None:
    program = start_python(
        computer,
        f"""
        import rrun
        try:
            rrun.launch({SAVES_ON_SIGTERM!r})
        except KeyboardInterrupt:
            run = rrun.get()
            print(run.state, (run.results / "checkpoint").read_text(), end="")
        """,
    )
    read_until(program.stdout, "ready")
    send(program.pid, signal.SIGINT)
    assert finish(program).out == "bye\ncancelled saved\n"


def test_an_exit_from_a_signal_handler_cancels_too(computer: Rrun) -> None:
    handler = "import rrun, signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))"
    program = start_python(computer, f"{handler}; rrun.launch({SAVES_ON_SIGTERM!r})")
    read_until(program.stdout, "ready")
    program.terminate()
    finish(program, 7)
    assert (computer.show()["state"], computer.results()) == ("cancelled", {"checkpoint": b"saved\n"})


def test_a_second_interrupt_leaves_the_cancelling_to_the_background(computer: Rrun, tmp_path: Path) -> None:
    slow_to_stop = f"trap '' TERM; echo ready; {wait_for(tmp_path / 'gate')}"
    program = start_python(computer, f"import rrun; rrun.launch({slow_to_stop!r}, grace='1h')")
    read_until(program.stdout, "ready")
    program.send_signal(signal.SIGINT)
    read_until(program.stderr, "Cancelling")
    lab.wait_until(lambda: program.send_signal(signal.SIGINT) or program.poll() is not None, 120)
    finish(program, -signal.SIGINT)
    assert computer.show()["state"] == "running"
    (tmp_path / "gate").touch()
    computer.run("wait", "last", status=130)


@pytest.mark.parametrize("method", ["wait", "attach"])
def test_an_interrupted_wait_only_detaches(computer: Rrun, tmp_path: Path, method: str) -> None:
    computer.detach("--", "sh", "-c", f"{wait_for(tmp_path / 'gate')}; echo finished")
    program = start_python(computer, f"import rrun; run = rrun.get(); print('found', flush=True); run.{method}()")
    read_until(program.stdout, "found")
    lab.wait_until(Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text, 120)
    os.killpg(program.pid, signal.SIGINT)
    assert finish(program, -signal.SIGINT).err.endswith("KeyboardInterrupt\n")
    assert computer.show()["state"] == "running"
    (tmp_path / "gate").touch()
    assert computer.run("attach", "last").out == "finished\n"


def test_the_job_outlives_a_killed_python(computer: Rrun, tmp_path: Path) -> None:
    command = f"echo ready; {wait_for(tmp_path / 'gate')}; echo finished"
    program = start_python(computer, f"import rrun; rrun.launch({command!r})")
    read_until(program.stdout, "ready")
    program.kill()
    finish(program, -signal.SIGKILL)
    (tmp_path / "gate").touch()
    assert computer.run("attach", "last").out == "ready\nfinished\n"


@pytest.mark.account(kind="light")
def test_an_interrupted_launch_leaves_no_instance(account: lab.Account, computer: Rrun) -> None:
    program = start_python(computer, f"import rrun; rrun.launch({SAVES_ON_SIGTERM!r}, on='t3.micro', image='none')")
    read_until(program.stdout, "ready")
    program.send_signal(signal.SIGINT)
    finish(program, -signal.SIGINT)
    assert (account.computing(), computer.results()) == ([], {"checkpoint": b"saved\n"})
    lab.wait_until(lambda: not account.leftovers(), 120)
