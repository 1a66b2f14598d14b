"""What rrun says, on a terminal and in a pipe."""

import contextlib
import os
import pty
import random
import re
import termios
from collections.abc import Iterator

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_says, sh

PROGRESS_BAR = r"[^\r\n]*\[[#-]{20}\]"


def on_terminal(rrun: Rrun, *words: str, stop_at: str | None = None, status: int = 0) -> str:
    """All that a launch writes to a terminal. Once that matches `stop_at`, the launch is cancelled."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    launch = rrun.start("launch", *words, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    written = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            written += chunk
            if stop_at and re.search(stop_at, written.decode(errors="replace")):
                stop_at = None
                launch.terminate()
    assert launch.wait(120) == status, written
    return written.decode()


def visible_lines(written: str) -> list[str]:
    """What remains on the screen, where a carriage return starts a line afresh."""
    return [line.rpartition("\r")[2] for line in re.sub(r"\x1b\[\d+m", "", written).split("\r\n")]


@pytest.mark.account(kind="light")
def test_a_terminal_shows_the_price_and_then_each_phase_with_its_time(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("a.py")
    written = on_terminal(rrun, *BARE_EC2, "--", "sh", "-c", "printf 'no newline' | tee model")
    assert "\x1b[32m" in written
    lines = visible_lines(written)
    assert "$0.0104/h" in lines[1]
    assert "no newline" in lines
    phases = [match[1] for line in lines if (match := re.fullmatch(r"✓ (\w+) .* in [\d.]+ ?m?s", line))]
    assert phases == ["Launched", "Connected", "Sent", "Collected", "Terminated"]


@pytest.fixture
def slow_host(ssh_host: lab.SshHost, on_host: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    ssh_host.host.slow(4_000_000)
    yield on_host
    ssh_host.host.slow(None)


def test_slow_transfers_show_a_progress_bar(rrun: Rrun, slow_host: tuple[str, ...]) -> None:
    rrun.write("data", random.Random(0).randbytes(12_000_000))
    written = on_terminal(rrun, *slow_host, "--", "cp", "data", "model")
    assert re.search("Sending" + PROGRESS_BAR, written)
    assert re.search("Collecting" + PROGRESS_BAR, written)
    assert not any(re.search(PROGRESS_BAR, line) for line in visible_lines(written))


def test_a_pull_shows_a_progress_bar(rrun: Rrun, slow_host: tuple[str, ...]) -> None:
    on_terminal(rrun, *slow_host, "--image", "lab/huge", "--", "true", stop_at="Pulling" + PROGRESS_BAR, status=130)


@pytest.mark.parametrize("variable", [{"NO_COLOR": "1"}, {"TERM": "dumb"}], ids=["no_color", "dumb"])
def test_colour_can_be_turned_off(rrun: Rrun, variable: dict[str, str]) -> None:
    rrun.env |= variable
    written = on_terminal(rrun, "--", "false", status=1)
    assert "exited with status 1" in written
    assert "\x1b" not in written


def test_a_pipe_gets_plain_lines(rrun: Rrun) -> None:
    result = sh(rrun, "echo hello | tee model")
    assert result.out == "hello\n"
    assert all(re.fullmatch(r"rrun: [ -~]+", line) for line in result.err.removesuffix("\n").split("\n")), result.err
    assert_says(result.err, "succeeded", f"rrun-results/{rrun.show()['id']}")


def test_quiet_leaves_the_jobs_output_and_errors(rrun: Rrun) -> None:
    result = sh(rrun, "echo out; echo err >&2; exit 3", "--quiet", status=3)
    assert (result.out, result.err) == ("out\n", "err\n")
    assert "cannot connect" in sh(rrun, "true", "--quiet", "--on", "ssh://127.0.0.1:9", status=125).err
