"""The .deb of scripts/package, and `cmake --install`."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.harness import ROOT, Rrun
from e2e.packages.installed import assert_trains_the_demo, built, run

# Changes to these folders go to memory, and end with the shell.
PRIVATE_SYSTEM = """
set -e
mount -t tmpfs tmpfs "$0"
for folder in etc usr var/cache var/lib/dpkg var/log; do
  mkdir -p "$0/$folder/upper" "$0/$folder/work"
  mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$0/$folder/upper,workdir=$0/$folder/work" "/$folder"
done
echo ready
read -r _
"""


@pytest.fixture
def system(sealed_lab: None, rrun: Rrun, tmp_path: Path) -> Iterator[list[str]]:
    """Words that run a command in a private copy of this system, where the .deb is installed."""
    (tmp_path / "changes").mkdir()
    command = ["unshare", "--mount", "sh", "-c", PRIVATE_SYSTEM, tmp_path / "changes"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", "--mount", f"--target={holder.pid}", f"--wdns={rrun.project}"]
        # Images of slim systems tell dpkg to leave manuals out.
        run(rrun, *enter, "dpkg", "--no-triggers", "--path-include=*", "--install", built("rrun_*.deb"))
        yield enter


def test_the_deb_trains_the_demo(rrun: Rrun, system: list[str]) -> None:
    assert_trains_the_demo(rrun, *system, "rrun", "launch")


def test_man_and_the_shells_find_what_the_deb_brings(rrun: Rrun, system: list[str]) -> None:
    assert "--max-cost" in run(rrun, *system, "man", "rrun").out
    assert run(rrun, *system, "fish", "-c", "complete -C 'rrun laun'").out.startswith("launch\t")
    assert run(rrun, *system, "zsh", "-fc", "autoload compinit; compinit -uD; echo $_comps[rrun]").out == "_rrun\n"
    bash = "source /usr/share/bash-completion/bash_completion; __load_completion rrun; complete -p rrun"
    assert "-F _rrun" in run(rrun, *system, "bash", "-c", bash).out


def test_the_deb_serves_the_systems_python_and_leaves_nothing_when_removed(rrun: Rrun, system: list[str]) -> None:
    program = "import rm_runner, rrun; rrun.launch('echo trained', wait_cleanup=True)"
    assert run(rrun, *system, "/usr/bin/python3", "-c", program).out == "trained\n"
    run(rrun, *system, "dpkg", "--no-triggers", "--remove", "rrun")
    places = ["/usr/bin", "/usr/lib/python3/dist-packages", "/usr/share", "/usr/share/doc"]
    assert run(rrun, *system, "find", *places, "-maxdepth", "1", "-name", "rrun", "-o", "-name", "rm_runner").out == ""


def test_the_deb_names_what_it_needs_and_is_readable_by_all(rrun: Rrun) -> None:
    depends = run(rrun, "dpkg-deb", "--field", built("rrun_*.deb"), "Depends").out
    assert {"git", "openssh-client", "ca-certificates", "libcurl4"} <= {part.split()[0] for part in depends.split(",")}
    listing = run(rrun, "dpkg-deb", "--contents", built("rrun_*.deb")).out.splitlines()
    modes = {" ".join(line.split()[:2]) for line in listing}
    assert modes == {"drwxr-xr-x root/root", "-rwxr-xr-x root/root", "-rw-r--r-- root/root"}


def test_cmake_installs_under_any_prefix(rrun: Rrun, tmp_path: Path) -> None:
    prefix = tmp_path / "my prefix"
    run(rrun, "cmake", "--install", ROOT / "build", "--prefix", prefix)
    files = {str(file.relative_to(prefix)) for file in prefix.rglob("*") if file.is_file()}
    assert {name for name in files if not name.startswith(("share/doc/rrun/", "lib/python3/"))} == {
        "bin/rrun",
        "share/bash-completion/completions/rrun",
        "share/fish/vendor_completions.d/rrun.fish",
        "share/man/man1/rrun.1.gz",
        "share/rrun/rrun.schema.json",
        "share/zsh/site-functions/_rrun",
    }
    rrun.env |= {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PYTHONPATH": f"{prefix}/lib/python3/dist-packages"}
    assert run(rrun, "python3", "-c", "import rrun; rrun.launch('echo trained')").out == "trained\n"
