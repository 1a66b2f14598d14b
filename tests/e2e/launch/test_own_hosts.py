"""On the user's own hosts, their SSH settings and their account's ways hold."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import PROGRAM, Rrun, finish
from e2e.launch.helpers import assert_says, sh
from e2e.promises.support import until
from e2e.warm.ports import LOOPBACK, free_port, get, listening_on
from lab.ssh_host import make_key

NOBODY = 65534


def test_aliases_jump_hosts_and_interactive_settings_work(rrun: Rrun, ssh_host: lab.SshHost, ssh_config: Path) -> None:
    inner = (
        f"Host inner\n  HostName 127.0.0.1\n  HostKeyAlias {ssh_host.address}\n  ProxyJump {ssh_host.alias}\n"
        f"  User plain\n  IdentityFile {ssh_host.key}\n  UserKnownHostsFile {ssh_host.known_hosts}\n"
        "  RequestTTY force\n  RemoteCommand tmux attach\n  LocalForward 8888 localhost:8888\n"
    )
    ssh_config.write_text(inner + ssh_host.config)
    assert sh(rrun, "id -un", "--on", "ssh://inner").out == "plain\n"
    assert ssh_config.read_text() == inner + ssh_host.config


def test_a_shared_connection_that_persists_does_not_hold_the_run_up(
    rrun: Rrun, ssh_host: lab.SshHost, ssh_config: Path
) -> None:
    ssh_config.write_text(f"ControlMaster auto\nControlPath ~/.ssh/%C\nControlPersist 10m\n{ssh_host.config}")
    assert sh(rrun, "echo ran", "--on", f"ssh://{ssh_host.alias}", "--wait-cleanup").out == "ran\n"
    subprocess.run(["ssh", "-O", "exit", ssh_host.alias], capture_output=True, check=False)


@pytest.fixture
def with_second_factor(ssh_host: lab.SshHost, ssh_config: Path) -> Iterator[tuple[str, ...]]:
    """The options for a host to which the user has a connection open, and at which no further login works."""
    sharing = "ControlMaster auto\nControlPath ~/.ssh/%C\nControlPersist 10m\n"
    ssh_config.write_text(sharing + ssh_host.config)
    subprocess.run(["ssh", "-fN", ssh_host.alias], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    ssh_config.write_text(f"PubkeyAuthentication no\n{sharing}{ssh_host.config}")
    yield ("--on", f"ssh://{ssh_host.alias}", "--image", "none")
    subprocess.run(["ssh", "-O", "exit", ssh_host.alias], capture_output=True, check=True)  # rrun has left it open


def test_a_host_is_kept_through_the_connection_that_took_a_second_factor(
    rrun: Rrun, ssh_host: lab.SshHost, with_second_factor: tuple[str, ...]
) -> None:
    kept = (*with_second_factor, "--keep", "1m", "--wait-cleanup")
    assert sh(rrun, "pwd", *kept).out == sh(rrun, "pwd", *kept).out != ""
    rrun.run("down", "last", "--wait-cleanup")
    assert ssh_host.ssh("ls .rrun/workspaces").stdout == ""


def test_ports_come_through_that_connection_too_and_close_with_the_run(
    rrun: Rrun, with_second_factor: tuple[str, ...]
) -> None:
    rrun.write("page", "curves")
    port = free_port()
    server = ("python3", "-m", "http.server", "--bind", "127.0.0.1", "6006")
    run = rrun.detach(*with_second_factor, "--port", f"{port}:6006", "--", *server)
    until(lambda: get(port, "page") == b"curves", "the page")
    assert listening_on(port) <= LOOPBACK
    rrun.run("cancel", run, "--wait-cleanup")
    until(lambda: not listening_on(port), "the port to close")


def test_extend_says_that_a_cap_limits_nothing_on_a_machine_with_no_price(rrun: Rrun) -> None:
    run = rrun.detach("--", "sleep", "60")
    said = rrun.run("extend", run, "--max-cost", "+20").err
    assert_says(said, "--max-cost limits nothing")
    assert "running time" not in said
    rrun.run("cancel", run)


def test_user_and_port_come_from_the_target(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    assert sh(rrun, "id -un", "--on", f"ssh://plain@{ssh_host.address}:22").out == "plain\n"
    assert "port 23" in sh(rrun, "true", "--on", f"ssh://{ssh_host.address}:23", status=125).err


@pytest.mark.parametrize("is_changed", [False, True], ids=["unknown", "changed"])
def test_a_host_key_that_is_not_trusted_stops_the_launch(
    rrun: Rrun, ssh_host: lab.SshHost, ssh_config: Path, tmp_path: Path, is_changed: bool
) -> None:
    trusted = f"{ssh_host.address} {make_key(tmp_path / 'key')}\n" if is_changed else ""
    known_hosts = rrun.write("../known_hosts", trusted)
    ssh_config.write_text(f"UserKnownHostsFile {known_hosts}\nStrictHostKeyChecking ask\n{ssh_host.config}")
    result = sh(rrun, "echo ran", "--on", f"ssh://{ssh_host.alias}", status=125)
    assert result.out == ""
    assert_says(result.err, "Host key verification failed")
    assert known_hosts.read_text() == trusted


def test_noisy_login_scripts_do_not_reach_the_output(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    script = ssh_host.host.path("/home/plain/.ssh/rc")
    ssh_host.host.write("/home/plain/.ssh/rc", "echo Welcome; echo Quota low >&2; printf 'no newline\\0\\377'\n")
    try:
        assert "Welcome" in subprocess.getoutput(f"ssh -n plain@{ssh_host.alias} true | head -1")
        result = sh(rrun, "echo ran", "--quiet", "--on", f"ssh://plain@{ssh_host.alias}")
    finally:
        script.unlink()
    assert (result.out, result.err) == ("ran\n", "")


@pytest.mark.parametrize(
    ("given", "expected"),
    [("/var/tmp/my 'runs', $x", "/var/tmp/my 'runs', $x/"), ("~/scratch", "/home/ubuntu/scratch/")],
)
def test_remote_dir_is_where_the_run_lives(
    rrun: Rrun, ssh_host: lab.SshHost, on_host: tuple[str, ...], given: str, expected: str
) -> None:
    folder = sh(rrun, "pwd", *on_host, "--remote-dir", given).out.strip()
    assert folder.startswith(expected)
    assert not ssh_host.host.path(folder).exists()
    sh(rrun, "echo 1 >model", *on_host, "--remote-dir", given, "--image", "busybox")
    assert rrun.results() == {"model": b"1\n"}


def test_a_remote_dir_that_cannot_be_written_is_named(rrun: Rrun, on_host: tuple[str, ...]) -> None:
    assert_says(sh(rrun, "true", *on_host, "--remote-dir", "/etc/runs", status=125).err, "/etc/runs", "--remote-dir")


@pytest.fixture
def unprivileged(sealed_lab: None) -> Iterator[Rrun]:
    """A computer in a place that `nobody` can reach, with its own copy of the program."""
    with tempfile.TemporaryDirectory() as folder:
        computer = Rrun(Path(folder))
        shutil.copy(PROGRAM, computer.project.parent / "rrun")
        yield computer
        computer.die()


def launch_as_nobody(rrun: Rrun, *words: str, status: int = 0) -> str:
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", rrun.project.parent], check=True)
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "executable": rrun.project.parent / "rrun"}
    result = finish(rrun.start("launch", "--wait-cleanup", *words, **identity), status)
    return result.out + result.err


def test_a_user_who_is_not_root_gets_results_of_any_mode(unprivileged: Rrun) -> None:
    unprivileged.write("frozen/input", "data", 0o444).parent.chmod(0o555)
    script = "mkdir out; cp frozen/input out/model; chmod 0 out/model; chmod 500 out"
    assert "warning" not in launch_as_nobody(unprivileged, "--results", "back", "--", "sh", "-c", script)
    model = unprivileged.project / "back/out/model"
    assert (model.read_text(), model.stat().st_uid) == ("data", NOBODY)
    assert list(unprivileged.home.rglob("frozen")) == []


@pytest.mark.parametrize("locked", ["data/input", "data"])
def test_what_the_user_cannot_read_is_named_before_launch(unprivileged: Rrun, locked: str) -> None:
    unprivileged.write("data/input")
    (unprivileged.project / locked).chmod(0)
    assert_says(launch_as_nobody(unprivileged, "--", "true", status=125), locked, "Permission denied")


def test_an_ignored_folder_need_not_be_readable(unprivileged: Rrun) -> None:
    unprivileged.write(".gitignore", "pgdata/\n")
    unprivileged.write("pgdata/x").parent.chmod(0)
    launch_as_nobody(unprivileged, "--", "true")


def test_a_results_folder_that_cannot_be_written_is_refused(unprivileged: Rrun) -> None:
    said = launch_as_nobody(unprivileged, "--results", "/usr/results", "--", "true", status=125)
    assert_says(said, "/usr/results", "--results")
