"""Size, Ctrl-C and exit codes pass through a real terminal."""

import pytest

from e2e.harness import Rrun
from e2e.promises.support import sh, until
from e2e.warm.tmux import COLUMNS, ROWS, Tmux

pytestmark = pytest.mark.parametrize("place", ["local", "host", "container"], indirect=True)


@pytest.fixture
def run(rrun: Rrun, place: tuple[str, ...]) -> str:
    started = rrun.detach(*place, *sh("echo begun; sleep 1000"))
    rrun.wait_for_output("begun")
    return started


def test_a_shell(rrun: Rrun, run: str, tmux: Tmux) -> None:
    tmux.enter_shell("ssh", run)
    tmux.type('echo "size=$(stty size) term=$TERM"')
    assert tmux.wait_for(r"size=(\d+ \d+) term=(screen|tmux|xterm)") == f"{ROWS} {COLUMNS}"

    tmux.resize(90, 30)
    until(lambda: tmux.type('echo "size=$(stty size)"') or "size=30 90" in tmux.screen(), "the new size")

    tmux.type("sh -c 'echo sleeping-$((1 + 1)); exec sleep 1000'")
    tmux.wait_for("sleeping-2")
    tmux.press("C-c")
    until(lambda: tmux.type("echo interrupted=$?") or "interrupted=130" in tmux.screen(), "sleep to end")

    tmux.type("exit 7")
    assert tmux.status() == 7
    assert rrun.show()["state"] == "running"


def test_ctrl_c_reaches_a_command_which_chooses_its_own_status(rrun: Rrun, run: str, tmux: Tmux) -> None:
    tmux.start(
        "exec", run, *sh('trap "exit 5" INT; test -t 0 && echo "size=$(stty size)"; while sleep 0.1; do :; done')
    )
    assert tmux.wait_for(r"size=(\d+ \d+)") == f"{ROWS} {COLUMNS}"
    tmux.press("C-c")
    assert tmux.status() == 5
    assert rrun.show()["state"] == "running"


def test_the_jobs_end_closes_the_shell_and_restores_the_terminal(rrun: Rrun, run: str, tmux: Tmux) -> None:
    tmux.enter_shell("ssh", run)
    rrun.run("cancel", run)
    assert tmux.status() != 0
