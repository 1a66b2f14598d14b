"""The wheel of scripts/package."""

import json
import re
import zipfile
from pathlib import Path

import lab
from e2e.harness import Rrun
from e2e.packages.installed import assert_trains_the_demo, built, run
from e2e.python.programs import GAUDI_PROGRAM, add_profile, run_python

# What the manylinux standard lets a wheel expect of any system.
SYSTEM_LIBRARIES = r"(libc|libm|libdl|libpthread|librt|libresolv|libz|libgcc_s|libstdc\+\+)\.so\.\d+"


def test_one_wheel_serves_every_python_and_depends_on_nothing(rrun: Rrun, wheel_bin: Path) -> None:
    wheel = built("rrun-*.whl")
    version = re.fullmatch(r"rrun-([\d.]+)-py3-none-manylinux_\S+\.whl", wheel.name)[1]
    assert run(rrun, wheel_bin / "rrun", "--version").out.split()[-1] == version
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        metadata = archive.read(f"rrun-{version}.dist-info/METADATA").decode()
    assert {"rrun/bin/rrun", "rrun/py.typed", "rm_runner/py.typed", "rrun/licenses/libyaml-cpp"} <= names
    assert {name.split("/")[0] for name in names} == {"rrun", "rm_runner", "rrun.libs", f"rrun-{version}.dist-info"}
    assert "Requires-Python: >=3.9" in metadata
    assert "Requires-Dist" not in metadata


def test_it_asks_for_no_newer_glibc_than_ubuntu_22_and_rhel_9_have() -> None:
    assert int(re.search(r"manylinux_2_(\d+)", built("rrun-*.whl").name)[1]) <= 34


def test_it_brings_its_own_libraries(rrun: Rrun, wheel_bin: Path) -> None:
    (program,) = wheel_bin.parent.glob("lib/*/site-packages/rrun/bin/rrun")
    libraries = dict(re.findall(r"(\S+) => (\S+)", run(rrun, "ldd", program).out))
    assert any(name.startswith("libcurl") for name in libraries)
    foreign = [name for name, path in libraries.items() if "/rrun.libs/" not in path]
    assert [name for name in foreign if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []


def test_its_command_trains_the_demo(rrun: Rrun, wheel_bin: Path) -> None:
    assert_trains_the_demo(rrun, wheel_bin / "rrun", "launch")


def test_its_command_is_the_program_itself(rrun: Rrun, wheel_bin: Path) -> None:
    job = ["sh", "-c", "grep SigIgn /proc/self/status; exit 3"]
    result = run(rrun, wheel_bin / "python", "-m", "rrun", "launch", "--", *job, status=3)
    assert result.out == rrun.run("launch", "--", *job, status=3).out


def test_it_runs_a_program_written_for_rm_runner(account: lab.Account, rrun: Rrun, wheel_bin: Path) -> None:
    add_profile(rrun, "hf-sm", account.keys.env)
    rrun.write("scripts/train.py", "import sys; print(sys.argv)")
    program = GAUDI_PROGRAM.replace("profile=", "container='lab/python', profile=")
    result = run_python(rrun, program, wheel_bin / "python")
    output, summary = result.out.splitlines()
    assert (output, json.loads(summary)["exit_code"]) == ("['train.py', '--epochs', '3']", 0)
    assert "optimum-habana" not in result.err, "a container that is named is left as it is"
    assert not account.leftovers()


def test_it_installs_and_runs_on_a_machine_with_no_compiler(ssh_host: lab.SshHost) -> None:
    wheel, (pip,) = built("rrun-*.whl"), Path("/usr/share/python-wheels").glob("pip-*.whl")
    for file in (wheel, pip):
        ssh_host.host.write(f"/opt/wheels/{file.name}", file.read_bytes())
    result = ssh_host.ssh(
        f"""
        set -e
        if command -v cc c++ cmake; then exit 1; fi
        folder=$(mktemp -d); trap 'rm -rf "$folder"' EXIT; cd "$folder"
        python3 -m venv --without-pip venv
        venv/bin/python /opt/wheels/{pip.name}/pip install --quiet --no-index /opt/wheels/{wheel.name}
        export RRUN_HOME=$folder/state
        venv/bin/python -c 'import rrun; rrun.launch("echo trained", no_source=True, wait_cleanup=True).check()'
        """,
        user="plain",
    )
    ssh_host.host.shell("rm -r /opt/wheels")
    assert (result.returncode, result.stdout) == (0, "trained\n"), result.stderr
