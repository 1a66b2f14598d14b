"""What holds on every target. Each test also shows that nothing is left, there or here."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.conformance.targets import TARGETS, Target
from e2e.harness import ROOT, Rrun
from e2e.promises.support import CHECKPOINT, STUBBORN, sh, until, wait_until_clean

SANITIZED = ROOT / "build/sanitize/bin/rrun"
CASES = [*TARGETS, "local+sanitizers", "ec2+sanitizers", "slurm+sanitizers", "k8s+sanitizers"]
SLOW_CASES = {"ec2-container", "local+sanitizers", "slurm-container", "slurm+sanitizers", "k8s+sanitizers"}


@pytest.fixture(params=[pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW_CASES)) for case in CASES])
def target(request: pytest.FixtureRequest, rrun: Rrun, account: lab.Account, tmp_path: Path) -> Iterator[Target]:
    name, _, sanitizers = request.param.partition("+")
    if sanitizers:
        if not SANITIZED.exists():
            pytest.skip("scripts/test has not built the program with the sanitizers")
        rrun.program = SANITIZED
        rrun.env |= dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS"), f"log_path={tmp_path}/finding:print_stacktrace=1")
    make, image = TARGETS[name]
    if sanitizers and name == "k8s":
        image = "lab/mpi"  # such an agent needs glibc
    made = make(request, image)
    yield made
    wait_until_clean(account)
    until(lambda: not rrun.processes(), "all of rrun's processes to end")
    assert rrun.json("machines") == []
    until(lambda: not made.leftovers(), "nothing to be left on the target")
    assert [file.read_text() for file in tmp_path.glob("finding.*")] == []


def test_a_dry_run_and_the_doctor_start_nothing(rrun: Rrun, account: lab.Account, target: Target) -> None:
    assert target.on in rrun.run("launch", "--dry-run", *target.options, "--", "true").out
    rrun.run("doctor", "--on", target.on)
    assert account.machines == []
    assert rrun.json("ls") == []


def test_a_job_runs_as_a_local_command_would(rrun: Rrun, target: Target) -> None:
    rrun.write("data/a b", b"\0\xff\r\n")
    rrun.env["TOKEN"] = "hunter2"
    script = 'printf "%s|" "$@" "$A"; cat "data/a b"; echo oops >&2; echo ${#TOKEN} >made; exit 3'
    options = ("--wait-cleanup", "--quiet", "--env", "A=$1 'x'", "--secret", "TOKEN")
    done = rrun.run("launch", *target.options, *options, *sh(script), "sh", "", "$HOME", b"\xfe\n", status=3)
    assert done.stdout == b"|$HOME|\xfe\n|$1 'x'|\0\xff\r\n"
    assert done.stderr.startswith(b"oops\n")
    assert rrun.results() == {"made": b"7\n"}
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("failed", 3)


def test_a_job_outlives_this_computer_and_loses_nothing(rrun: Rrun, target: Target) -> None:
    logs = "exec 3>log.csv; printf 'step,a\\n1,1\\n' >&3; echo begun; sleep 4; echo 2,5 >&3"
    run = rrun.detach(*target.options, "--output", "model", *sh(f"{logs}; echo weights >model; echo ended"))
    until(lambda: rrun.show()["metrics"], "the first metric")
    rrun.die(spare_jobs=True)
    assert rrun.run("attach", run).out == "begun\nended\n"
    assert rrun.show()["curves"]["a"]["points"] == [[1, 1], [2, 5]]
    assert rrun.results() == {"model": b"weights\n"}


def test_a_kept_machine_serves_the_next_launch(rrun: Rrun, account: lab.Account, target: Target) -> None:
    launch = ("launch", *target.options, "--keep", "10m", "--setup", "echo installing", "--", "cat", "version")
    rrun.write("version", "first\n")
    first = rrun.run(*launch)
    rrun.write("version", "the second\n")
    second = rrun.run(*launch)
    assert (first.out, "installing" in first.err) == ("first\n", True)
    assert (second.out, "installing" in second.err) == ("the second\n", False)
    assert len(account.machines) <= 1
    rrun.run("down", "last")


def test_a_sweep_runs_each_trial_once(rrun: Rrun, target: Target) -> None:
    rrun.run("launch", *target.options, "--matrix", "n=1,2", *sh("echo {n} >>made"))
    assert sorted(made for name, made in rrun.results().items() if name.endswith("made")) == [b"1\n", b"2\n"]


def test_cancel_ends_the_whole_process_tree_and_the_container(rrun: Rrun, account: lab.Account, target: Target) -> None:
    mark = f"9{os.getpid()}7"
    escapes = f"setsid sleep {mark} & (env -i setsid sh -c 'trap \"\" TERM; sleep {mark}' &); "
    look = f"grep -la '^sleep.{mark}' /proc/[0-9]*/cmdline 2>/dev/null"
    labelled = ()
    if "busybox" in target.options and target.has_docker:
        look += f"; docker ps --all --quiet --filter label={mark}"
        labelled = ("--docker-arg", f"--label={mark}")
    run = rrun.detach(*target.options, *labelled, "--grace", "2s", *sh(escapes + STUBBORN[-1]))
    until(lambda: target.shell(look).count("cmdline") == 2 and "begun" in rrun.run("logs", run).out, "the children")
    remains = []
    account.faults.append(lab.faults.callback("TerminateInstances", lambda _: remains.append(target.shell(look))))

    rrun.run("cancel", "--wait-cleanup", run)
    assert (remains or [target.shell(look)]) == [""]
    assert rrun.results() == CHECKPOINT
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("cancelled", 130)
    assert account.leftovers() == []
    assert rrun.processes() == []


def test_max_time_sends_sigterm_then_sigkill_and_brings_results(
    rrun: Rrun, account: lab.Account, target: Target
) -> None:
    seconds = 12 if "busybox" in target.options else 4  # starting the container counts too
    limits = ("--max-time", f"{seconds}s", "--grace", "2s")
    done = rrun.run("launch", "--wait-cleanup", *target.options, *limits, *STUBBORN, status=124)
    assert done.out == "begun\n"
    assert f"stopped by --max-time {seconds}" in done.err
    assert rrun.results() == CHECKPOINT
    record = rrun.show()
    assert (record["state"], record["exit_code"]) == ("limit", 124)
    assert record["seconds"]["execution"] >= seconds + 2, "the job had its time and its grace"
    assert account.leftovers() == []
