"""How trials follow each other on this computer and on an SSH host: at once, after a failure, a cancel or a crash."""

import os
import signal

import lab
from e2e.devices.boxes import LocalBox
from e2e.harness import Rrun, finish
from e2e.launch.helpers import sh
from e2e.series.support import Tally, members, outputs, states, supervisors
from lab.status_tools import Nvidia


def start(rrun: Rrun, script: str, *options: str) -> str:
    return rrun.detach(*options, "--", "sh", "-c", script)


def most_at_once(signed: list[str]) -> int:
    return max(signed[:end].count("in") - signed[:end].count("out") for end in range(len(signed)))


def test_parallel_bounds_the_trials_at_once(rrun: Rrun, tally: Tally) -> None:
    script = f": {{n}}; {tally.sign('in')}; {tally.wait()}; {tally.sign('out')}"
    run = start(rrun, script, "--matrix", "n=1,2,3,4,5", "--parallel", "2")
    tally.wait_for(2)
    assert states(rrun, run)[2:] == ["pending"] * 3
    tally.open()
    rrun.run("wait", run)
    assert (len(tally.signed), most_at_once(tally.signed)) == (10, 2)


def test_trials_of_one_device_fill_the_free_cards(local: LocalBox, tally: Tally) -> None:
    local.fit(Nvidia(4, holders={1: 4242}))
    script = f": {{n}}; {tally.sign('$CUDA_VISIBLE_DEVICES')}; {tally.wait()}"
    run = start(local.rrun, script, "--matrix", "n=1,2,3,4,5", "--devices", "1")
    tally.wait_for(3)
    assert sorted(tally.signed) == ["0", "2", "3"]
    tally.open()
    local.rrun.run("wait", run)
    assert len(tally.signed) == 5
    assert "1" not in tally.signed


def test_each_trial_gets_the_folder_as_it_was_at_the_launch(rrun: Rrun, tally: Tally) -> None:
    rrun.write("data", "first\n")
    run = start(rrun, f"{tally.wait()}; ls; cat data; echo {{n}} >>data; touch left", "--matrix", "n=1,2")
    rrun.write("data", "edited\n")
    tally.open()
    rrun.run("wait", run)
    assert outputs(rrun, run) == ["data\nfirst\n"] * 2


def test_a_failed_trial_stops_no_other_and_can_be_run_again_alone(rrun: Rrun, tally: Tally) -> None:
    script = f"{tally.sign('{n}')}; test {{n}} = 3 || {tally.is_open()} || exit 1{{n}}; echo {{n}} >model"
    sh(rrun, script, "--matrix", "n=1,2,3", status=11)
    assert [trial["exit_code"] for trial in members(rrun)] == [11, 12, 0]
    tally.open()

    rrun.run("retry", "last", "--trial", "2", status=11)
    assert (tally.signed, states(rrun)) == (["1", "2", "3", "2"], ["failed", "succeeded", "succeeded"])
    rrun.run("retry", "last")
    assert tally.signed == ["1", "2", "3", "2", "1"]
    assert rrun.show()["state"] == "succeeded"
    assert rrun.results() == {f"trial-{n}/model": b"%d\n" % n for n in (1, 2, 3)}
    assert "4" in rrun.run("retry", "last", "--trial", "4", status=125).err


def test_ctrl_c_ends_all_trials_and_brings_back_what_they_saved(rrun: Rrun, tally: Tally) -> None:
    script = f"trap 'touch saved; exit' TERM; {tally.sign('{n}')}; {tally.wait()}"
    launch = rrun.start(
        "launch", "--matrix", "n=1,2,3,4", "--parallel", "2", "--wait-cleanup", "--", "sh", "-c", script
    )
    tally.wait_for(2)
    launch.send_signal(signal.SIGINT)
    finish(launch, 130)
    assert sorted(tally.signed) == ["1", "2"]
    assert rrun.show()["state"] == "cancelled"
    assert states(rrun)[:2] == ["cancelled"] * 2
    assert rrun.results().keys() == {"trial-1/saved", "trial-2/saved"}
    assert rrun.processes() == []


def kill_supervisors(rrun: Rrun) -> None:
    """Leaves the jobs alone."""
    pids = supervisors(rrun)
    assert pids
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, number)


def test_a_killed_supervisor_resumes_without_repeating_a_trial(rrun: Rrun, tally: Tally) -> None:
    script = f"{tally.sign('{n}')}; test {{n}} = 1 || {tally.wait()}; echo {{n}} >model"
    run = start(rrun, script, "--matrix", "n=1,2,3")
    tally.wait_for(2)
    lab.wait_until(lambda: sum(not each["cleaned_up"] for each in rrun.json("ls", "--all")) == 2, 120)
    kill_supervisors(rrun)
    tally.open()
    rrun.run("wait", run)
    assert tally.signed == ["1", "2", "3"]
    assert rrun.results(run) == {f"trial-{n}/model": b"%d\n" % n for n in (1, 2, 3)}


def test_a_secret_reaches_every_trial_and_no_file(rrun: Rrun) -> None:
    rrun.env["API_KEY"] = "open-sesame"
    sh(rrun, "echo {n} ${#API_KEY}", "--matrix", "n=1,2", "--secret", "API_KEY", "--wait-cleanup")
    assert outputs(rrun) == ["1 11\n", "2 11\n"]
    assert [file for file in rrun.home.rglob("*") if file.is_file() and b"open-sesame" in file.read_bytes()] == []


def test_an_ssh_host_gets_the_files_once_and_keeps_only_its_cache(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    rrun.write("data", os.urandom(8 << 20))

    def received() -> int:
        counters = ssh_host.host.shell("grep -v lo: /proc/net/dev | tail -n +3").stdout
        return sum(int(line.partition(":")[2].split()[0]) for line in counters.splitlines())

    sh(rrun, "true", "--on", f"ssh://{ssh_host.alias}", "--no-source", "--wait-cleanup")  # sends the agent
    before = received()
    sh(rrun, ": {n}; wc -c <data", "--on", f"ssh://{ssh_host.alias}", "--matrix", "n=1,2,3", "--wait-cleanup")
    assert outputs(rrun) == [f"{8 << 20}\n"] * 3
    assert 8 << 20 < received() - before < 12 << 20
    rrun.run("gc")
    assert ssh_host.ssh("find ~/.rrun -size +7M ! -perm -u+x").stdout == ""
