"""The login node, the shared disk and the other users."""

import shutil
import subprocess

import pytest

import lab
from e2e.harness import PROGRAM, Rrun
from e2e.promises.support import sh, until
from e2e.slurm.support import WAIT, assert_nothing_is_left, begin, launch, let_go
from lab import seal

SECRET = "correct-horse-7f3a"


def test_a_secret_is_on_no_disk_and_another_user_can_read_nothing(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.admin("chmod 755 /home/alice")
    rrun.env["TOKEN"] = SECRET
    other = cluster.occupy()
    options = ("--devices", "1", "--secret", "TOKEN", "--notify", f"http://127.0.0.1:9/{SECRET}")
    run = rrun.detach("--on", "slurm://login", *options, *sh(f"echo begun ${{#TOKEN}}; {WAIT}"))
    search = f"grep -rlsa {SECRET} /home /tmp /var/lib/slurm /var/log /proc/[0-9]*/cmdline | grep -v /proc/$$/"
    for is_running in (False, True):
        found = [line for node in cluster.nodes.values() for line in node.shell(search).stdout.split()]
        assert [line for line in found if not line.startswith("/proc/")] == []
        seen_by_bob = cluster.ssh("scontrol show job; ps -eo args; ls ~alice/.rrun/runs; cat /tmp/rrun-*", "bob")
        assert SECRET not in seen_by_bob.stdout
        assert seen_by_bob.stderr.count("Permission denied") == 2
        if not is_running:
            cluster.admin(f"scancel {other}")
            rrun.wait_for_output(f"begun {len(SECRET)}")
    assert rrun.run("launch", "--on", "slurm://bob@login", "--devices", "1", "--", "whoami").out == "bob\n"
    rrun.run("cancel", run)
    assert_nothing_is_left(cluster)
    assert_nothing_is_left(cluster, "bob")


@pytest.mark.site(is_like_nfs=True)
def test_a_disk_whose_locks_and_caches_are_each_nodes_own_will_do(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("weights", "old")
    script = f"exec 3>open.pt; echo begun; {WAIT}; seq 100000; printf new >weights; echo end >&2"
    run = begin(rrun, "--nodes", "2", *sh(script))
    rrun.run("fetch", run)
    assert rrun.results() == {}
    let_go(cluster)
    done = rrun.run("attach", run)
    assert done.out.count("\n") == 2 * 100001
    assert rrun.results() == {"weights": b"new", "open.pt": b"", "node-1/weights": b"new", "node-1/open.pt": b""}
    assert_nothing_is_left(cluster)


@pytest.mark.site(home_mib=24)
def test_a_full_disk_loses_nothing(rrun: Rrun, cluster: lab.Slurm) -> None:
    big = rrun.write("big", bytes(range(256)) * (15 << 12))
    (cluster.home / "bob/ballast").write_bytes(b"x" * (8 << 20))
    assert "Free some space" in launch(rrun, "--", "true", status=125).err
    assert cluster.jobs(states="all") == []
    big.unlink()

    script = "echo w >model; sleep 1; cat /dev/zero >~/filler; seq 600000; exit 3"
    run = rrun.detach("--on", "slurm://login", *sh(script))
    until(lambda: "output waits on its node" in (rrun.home / "runs" / run / "events.jsonl").read_text(), "the warning")
    (cluster.home / "alice/filler").unlink()
    assert rrun.run("attach", run, status=3).out == "".join(f"{number}\n" for number in range(1, 600001))
    assert rrun.results() == {"model": b"w\n"}


def test_a_second_factor_is_given_once_in_the_users_own_connection(rrun: Rrun, cluster: lab.Slurm) -> None:
    config = seal.ssh_folder() / "config"
    sharing = f"Host login\n  ControlMaster auto\n  ControlPath {cluster.folder}/open\n  ControlPersist 10m\n"
    plain = config.read_text()
    config.write_text(plain + sharing)
    try:
        assert cluster.ssh("true").returncode == 0
        (cluster.home / "alice/.ssh/authorized_keys").write_text("")  # from here on no login works unattended
        run = begin(rrun, "--keep", "1s", *sh(f"echo begun; {WAIT}"))
        assert rrun.run("exec", run, "--", "hostname").out == "gpu1\n"
        subprocess.run(["ssh", "-O", "exit", "login"], capture_output=True, check=True)
        stalled = rrun.run("attach", run, status=125).err
        assert "ControlMaster auto" in stalled
        assert "The job goes on" in stalled
        assert "log in once with `ssh login true`" in launch(rrun, "--", "true", status=125).err
    finally:
        config.write_text(plain)


def test_it_works_on_the_login_node_itself(cluster: lab.Slurm) -> None:
    # The program needs libraries that the lab's image lacks, so it takes this computer's along.
    place = cluster.login.path("/opt/rrun")
    place.mkdir(mode=0o755)
    needed = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout.split()
    for file in [PROGRAM, *(word for word in needed if word.startswith("/") and "/libc.so" not in word)]:
        shutil.copy(file, place)
    setting = "export LD_LIBRARY_PATH=/opt/rrun AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:9"
    command = f"TOKEN={SECRET} /opt/rrun/rrun launch --on slurm --wait-cleanup --no-source --secret TOKEN"
    done = cluster.ssh(f"{setting}; {command} -- sh -c 'hostname; echo ${{#TOKEN}} >made' && cat rrun-results/*/made")
    assert (done.stdout, done.returncode) == (f"gpu1\n{len(SECRET)}\n", 0), done.stderr
    assert cluster.login.shell(f"grep -rlsa {SECRET} /home /var/lib/slurm").stdout == ""
    assert_nothing_is_left(cluster)
