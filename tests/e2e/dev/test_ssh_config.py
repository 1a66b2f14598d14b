"""`ssh NAME`, scp and editors reach a dev machine through rrun's own config file."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.dev.ssh import openssh
from e2e.dev.support import EC2, dev, there, wait_here
from e2e.harness import Rrun
from e2e.promises.support import until, wait_until_clean
from e2e.warm.ports import free_port, ports_ever_opened
from lab import seal

pytestmark = pytest.mark.account(kind="light")
OWN_ENTRY = "Host mine\n  User me\n"


@pytest.fixture
def user_config(rrun: Rrun, account: lab.Account) -> Iterator[Path]:
    """The ~/.ssh/config that ssh reads, which is private to the lab's seal."""
    (Path(rrun.env["HOME"]) / ".ssh").symlink_to(seal.ssh_folder())
    file = seal.ssh_folder() / "config"
    file.touch(mode=0o600)
    before = file.read_text()
    file.write_text(OWN_ENTRY)
    yield file
    file.write_text(before)


def test_ssh_and_scp_reach_the_folder(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    rrun.write("train.py", "source")
    dev(rrun, *EC2, "--name", "box")
    result = openssh(rrun, "ssh", "box", "cat work/train.py; exit 3")
    assert (result.returncode, result.stdout, result.stderr) == (3, "source", "")

    (tmp_path / "notes").write_text("by scp")
    assert openssh(rrun, "scp", "../notes", "box:work/").returncode == 0
    assert openssh(rrun, "scp", "box:work/train.py", "../copy").returncode == 0
    assert (there(rrun, "cat notes"), (tmp_path / "copy").read_text()) == ("by scp", "source")
    wait_here(rrun, "notes", "by scp")
    assert ports_ever_opened(account) == {"tcp", "22"}


def test_what_vs_code_asks_of_ssh_works(rrun: Rrun, account: lab.Account) -> None:
    """Remote-SSH pipes a script to a shell, and reaches its server through a forwarded port."""
    dev(rrun, *EC2)
    assert (
        openssh(rrun, "ssh", "-T", "-D", str(free_port()), "project", "bash", stdin="echo $USER").stdout == "ubuntu\n"
    )
    assert openssh(rrun, "ssh", "-W", "127.0.0.1:22", "project").stdout.startswith("SSH-2.0-")


def test_the_host_key_is_pinned(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *EC2)
    key = "/etc/ssh/ssh_host_ed25519_key"
    assert account.machines[0].host.shell(f"rm {key}*; ssh-keygen -q -t ed25519 -N '' -f {key}").returncode == 0
    result = openssh(rrun, "ssh", "-oControlPath=none", "project", "true")
    assert (result.returncode, "Host key verification failed" in result.stderr) == (255, True)


def test_a_state_folder_with_odd_characters_works(rrun: Rrun, account: lab.Account) -> None:
    rrun.home = rrun.home.with_name("my 100% state")
    rrun.env["RRUN_HOME"] = str(rrun.home)
    dev(rrun, *EC2)
    result = openssh(rrun, "ssh", "project", "whoami")
    assert result.stdout == "ubuntu\n", result.stderr


def test_each_machine_has_an_entry_until_it_is_gone(rrun: Rrun, account: lab.Account) -> None:
    runs = [dev(rrun, *EC2, "--name", name) for name in ("one", "two")]
    for name, machine in zip(("one", "two"), account.machines, strict=True):
        assert openssh(rrun, "ssh", name, "hostname").stdout == f"{machine.host.name}\n"

    rrun.run("down", runs[0])
    until(lambda: "Host one" not in (rrun.home / "ssh_config").read_text(), "the entry to go")
    assert openssh(rrun, "ssh", "two", "true").returncode == 0
    rrun.run("down", runs[1])
    wait_until_clean(account)


def test_the_include_line_is_named_and_added_only_when_asked(rrun: Rrun, user_config: Path) -> None:
    said = rrun.run("dev", "--detach", *EC2).err
    assert user_config.read_text() == OWN_ENTRY

    for _ in range(2):
        dev(rrun, "--add-ssh-include")
    include, *rest = (line for line in user_config.read_text().splitlines() if line and not line.startswith("#"))
    assert (include.split()[0], rest) == ("Include", OWN_ENTRY.splitlines())
    assert include in said
    assert user_config.stat().st_mode & 0o777 == 0o600
    assert subprocess.check_output(["ssh", "-oBatchMode=yes", "project", "whoami"], input=b"") == b"ubuntu\n"
    assert "user me\n" in subprocess.check_output(["ssh", "-G", "mine"], input="", text=True)


def test_a_config_that_is_a_link_into_dotfiles_stays_one(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    (tmp_path / "dotfile").write_text(OWN_ENTRY)
    (config := Path(rrun.env["HOME"], ".ssh/config")).parent.mkdir()
    config.symlink_to(tmp_path / "dotfile")
    dev(rrun, *EC2, "--add-ssh-include")
    assert config.is_symlink()
    assert "Include" in (tmp_path / "dotfile").read_text()
