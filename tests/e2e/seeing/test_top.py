"""What the agent samples, and how `rrun top` shows it."""

import contextlib
import os
import pty
import re
import shutil
import signal
import termios
from pathlib import Path

import pytest

import lab
from e2e.devices.boxes import LocalBox, assert_matches
from e2e.harness import Rrun
from e2e.launch.helpers import until_exists
from e2e.promises.support import gate, on, open_gate, park, sh
from e2e.seeing.support import WaitingJob, loads, samples, wait_for_samples
from lab.status_tools import Amd, Cards, Gaudi, Neuron, Nvidia


@pytest.mark.parametrize(
    ("kind", "details", "used_mib", "total_mib"),
    [
        (Nvidia, {}, 39000, 40960),
        (Gaudi, {"name": "HL-205"}, 32766, 32768),
        (Neuron, {}, 18432, 32768),
        (Amd, {"rocm": 6}, 131072, 196300),
        (Amd, {"rocm": 7}, 131072, 196300),
    ],
    ids=["nvidia", "gaudi", "neuron", "rocm6", "rocm7"],
)
def test_each_vendors_devices_are_sampled(
    local: LocalBox, kind: type[Cards], details: dict[str, object], used_mib: int, total_mib: int
) -> None:
    local.fit(kind(4, **details))
    job = WaitingJob(local.rrun)
    working = kind(4, holders={2: 4242}, loads={2: 87}, **details)
    if isinstance(working, Neuron):
        local.install("neuron-monitor", working.monitor_script())
    local.fit(working)
    job.wait_for_samples(1, lambda sample: any(loads(sample)))

    (sample,) = local.rrun.json("top", job.id)["samples"]
    assert loads(sample) == [0, 0, 87, 0]
    assert (sample["devices"][2]["memory_used_mib"], sample["devices"][2]["memory_total_mib"]) == (used_mib, total_mib)
    assert sorted(sample["job_devices"]) == [0, 1, 2, 3]


def test_processor_memory_and_disk_are_the_machines_own(rrun: Rrun) -> None:
    run = rrun.detach("--", "sh", "-c", "while :; do :; done")
    (sample,) = rrun.json("top", run)["samples"]
    rrun.run("cancel", run, status=None)
    assert sample["cpus"] == os.cpu_count()
    assert 10 / os.cpu_count() < sample["cpu_percent"] <= 100
    memory_kib = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1])
    assert 0 < sample["memory_used_bytes"] < sample["memory_total_bytes"] == memory_kib * 1024
    disk = shutil.disk_usage(rrun.home)
    assert sample["disk_total_bytes"] == pytest.approx(disk.used + disk.free, rel=0.05)
    assert "samples.jsonl" not in rrun.results(run)


def test_in_a_pipe_it_prints_one_table_that_tells_whose_each_device_is(local: LocalBox) -> None:
    local.fit(Nvidia(2, holders={0: 4242}, loads={0: 50}))
    job = WaitingJob(local.rrun, "--devices", "1")
    shown = local.rrun.run("top", job.id).out
    assert_matches(shown, job.id, "running", r"Device 0 +\[#{10}-{10}\] +50% +38.1 GiB of 40.0 GiB, not this job's")
    assert_matches(shown, r"Device 1 .* 0% .*idle\n", "CPU", "Memory", "Disk")
    assert "\x1b" not in shown


def test_on_a_terminal_it_follows_a_change_and_ctrl_c_leaves_the_job_alone(local: LocalBox) -> None:
    local.fit(Nvidia(1, loads={0: 11}))
    job = WaitingJob(local.rrun)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    top = local.rrun.start("top", job.id, stdout=theirs, stderr=theirs)
    os.close(theirs)
    steps = [
        (b" 11% ", lambda: local.fit(Nvidia(1, loads={0: 93}))),
        (b" 93% ", lambda: top.send_signal(signal.SIGINT)),
    ]
    written = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            written += chunk
            if steps and re.search(b"Device 0.*" + steps[0][0], written):
                steps.pop(0)[1]()
    assert (top.wait(120), steps) == (0, [])
    assert b" 93% " in written.partition(b"\x1b[?1049l")[2]  # the last frame stays on the first screen
    assert local.rrun.show(job.id)["state"] == "running"
    job.finish()


@pytest.mark.account(kind="light")
def test_it_shows_the_money_and_takes_up_the_samples_after_a_dead_laptop(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*on("g5.xlarge"), "--max-cost", "7", *sh(gate()))
    wait_for_samples(rrun, run, 1)
    rrun.die()
    before = len(samples(rrun, run))

    top = rrun.json("top", run)
    assert len(samples(rrun, run)) > before
    assert top["hourly_usd"] == pytest.approx(1.006 + 0.038, abs=0.001)  # with the disk and the address
    assert top["cost_usd"] == pytest.approx(top["hourly_usd"] * max(60, top["seconds"]) / 3600, rel=0.2)
    assert_matches(rrun.run("top", run).out, r"Spent so far: \$0\.\d+ of \$7\.00, at \$1\.0\d/h")
    open_gate(account.machines[0].host)
    rrun.run("wait", run)
    times = [sample["time"] for sample in samples(rrun, run)]
    assert times == sorted(set(times))


@pytest.mark.account(kind="light")
def test_looking_at_a_parked_run_does_not_start_its_instance(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account)
    assert "parked" in rrun.run("top", run).out
    assert rrun.json("report", run)["state"] == "parked"
    assert machine.state == "stopped"
    assert "StartInstances" not in account.actions()


def test_it_shows_each_running_trial_with_its_own_device(local: LocalBox) -> None:
    local.fit(Nvidia(2, loads={0: 31, 1: 62}))
    script = f": {{n}}; {until_exists(local.tools / 'never')}"
    run = local.rrun.detach("--matrix", "n=1,2", "--devices", "1", "--", "sh", "-c", script)
    lab.wait_until(lambda: len(local.rrun.json("top", run)["samples"]) == 2, 120)
    shown = local.rrun.run("top", run).out
    assert sorted(re.findall(r"Device (\d) .* (\d+)%", shown)) == [("0", "31"), ("1", "62")]
    assert_matches(shown, "trial-1", "trial-2")


def test_a_status_tool_that_breaks_or_hangs_does_not_touch_the_job(local: LocalBox) -> None:
    local.fit(Nvidia(1))
    job = WaitingJob(local.rrun)
    local.fit(Nvidia(1, fault=Nvidia.MISMATCH))
    job.wait_for_samples(1, lambda sample: sample["devices"] == [] and sample["memory_used_bytes"] > 0)
    hung = local.tools / "hung"
    local.install("nvidia-smi", f"#!/bin/sh\ntouch {hung}\nexec sleep 1000\n")
    lab.wait_until(hung.exists, 120)
    job.finish()
    lab.wait_until(lambda: not local.rrun.processes(), 120, "the tool to be ended")
