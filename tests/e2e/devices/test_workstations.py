"""Hosts as people have them: shared by a scheduler, with a desktop, split by MIG, under WSL, or joined to a domain."""

import subprocess
from pathlib import Path

import pytest

import lab
from e2e.devices.boxes import BUSYBOX, LocalBox, SshBox, values_of
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, docker_run, sh, until_exists
from lab.status_tools import Amd, Cards, Gaudi, Neuron, Nvidia

COLLEAGUE = 4000003
CUDA = "CUDA_VISIBLE_DEVICES"


def given(box: LocalBox | SshBox, variable: str, *options: str) -> tuple[str | None, int]:
    seen = box.variables(*options)
    return seen.get(variable), int(seen["RRUN_NUM_DEVICES"])


@pytest.mark.parametrize(
    ("cards", "variable", "limit", "one_free"),
    [
        (Nvidia(holders={6: COLLEAGUE}), CUDA, "6,4", "4"),
        (Nvidia(holders={6: COLLEAGUE}), CUDA, f"{Nvidia.uuid(6)[:12]},{Nvidia.uuid(4)}", Nvidia.uuid(4)),
        (Amd(holders={6: COLLEAGUE}), "ROCR_VISIBLE_DEVICES", "6,4", "4"),
        (Amd(holders={6: COLLEAGUE}), "HIP_VISIBLE_DEVICES", "6,4", "4"),
        (Amd(holders={6: COLLEAGUE}), CUDA, "6,4", "4"),
        (Gaudi(holders={6: COLLEAGUE}), "HABANA_VISIBLE_MODULES", "4,5", "5"),
        (Neuron(holders={2: COLLEAGUE}), "NEURON_RT_VISIBLE_CORES", "4-7", "6,7"),
    ],
    ids=["indices", "uuids", "rocr", "hip", "cuda on amd", "gaudi", "neuron"],
)
def test_a_job_stays_inside_its_shells_devices(
    rrun: Rrun, local: LocalBox, cards: Cards, variable: str, limit: str, one_free: str
) -> None:
    local.fit(cards)
    rrun.env[variable] = limit
    assert given(local, variable) == (one_free, 1)
    assert given(local, variable, "--share-devices") == (one_free, 1)
    assert given(local, variable, "--share-devices", "--devices", "all") == (limit, 2)
    assert_says(local.refusal("--devices", "4"), f"there are 2 within {variable}={limit}")


def test_the_jobs_own_limit_goes_before_the_shells(rrun: Rrun, local: LocalBox) -> None:
    local.fit(Nvidia())
    rrun.env[CUDA] = "0"
    assert given(local, CUDA, "--env", f"{CUDA}=4,5,6", "--devices", "2") == ("4,5", 2)
    assert given(local, CUDA, "--env", f"{CUDA}=5,9,6") == ("5,9,6", 1), "CUDA stops at the first that is not there"
    assert given(local, CUDA, "--env", f"{CUDA}=") == ("", 0)


def test_a_sweep_fills_only_the_devices_that_it_was_given(rrun: Rrun, local: LocalBox) -> None:
    local.fit(Nvidia())
    rrun.env[CUDA] = "3,5"
    local.sh(f"echo ${CUDA} >card; : {{n}}", "--devices", "1", "--matrix", "n=1,2,3,4")
    cards = [text for name, text in rrun.results().items() if name.endswith("card")]
    assert len(cards) == 4
    assert set(cards) <= {b"3\n", b"5\n"}


def test_a_sweep_keeps_its_limit_when_another_shell_goes_on_with_it(
    rrun: Rrun, local: LocalBox, tmp_path: Path
) -> None:
    local.fit(Nvidia())
    rrun.env[CUDA] = "5"
    script = f"echo ${CUDA} >card; {until_exists(tmp_path / 'go')}; : {{n}}"
    run = rrun.detach("--devices", "1", "--matrix", "n=1,2", "--", "sh", "-c", script)
    rrun.die(spare_jobs=True)
    del rrun.env[CUDA]
    (tmp_path / "go").touch()
    rrun.run("wait", run)
    assert [text for name, text in rrun.results().items() if name.endswith("card")] == [b"5\n"] * 2


@pytest.mark.parametrize(("limit", "cards", "inside"), [("4,5", "4,5", None), ("1", "0,1", "1")])
def test_a_containers_own_limit_names_the_hosts_cards_unless_it_fits_its_devices(
    remote: SshBox, limit: str, cards: str, inside: str | None
) -> None:
    remote.fit(Nvidia())
    assert given(remote, CUDA, *BUSYBOX, "--devices", "2", "--env", f"{CUDA}={limit}") == (inside, 2)
    assert values_of("--gpus", docker_run(remote.host)) == [f'"device={cards}"']


def test_on_amd_the_limit_for_cuda_yields_to_hips_and_stays_out_of_a_container(remote: SshBox) -> None:
    remote.fit(Amd())
    both = ("--env", "HIP_VISIBLE_DEVICES=4,5", "--env", f"{CUDA}=7")
    assert given(remote, "HIP_VISIBLE_DEVICES", *both) == ("4,5", 2)
    assert given(remote, "HIP_VISIBLE_DEVICES", *both, "--devices", "1") == ("4", 1)
    assert given(remote, CUDA, *BUSYBOX, *both) == (None, 2)
    assert given(remote, CUDA, *BUSYBOX, "--env", f"{CUDA}=4,5") == (None, 2)


def test_a_logins_limit_holds_in_a_container_too_which_is_given_its_nodes(remote: SshBox) -> None:
    remote.fit(Nvidia(has_nodes=True))
    remote.host.write("/etc/profile.d/gpus.sh", f"export {CUDA}=2,3\n")
    try:
        assert given(remote, CUDA) == ("2,3", 2)
        assert given(remote, CUDA, *BUSYBOX) == (None, 2)
    finally:
        remote.as_root("rm /etc/profile.d/gpus.sh /dev/nvidia*")
    arguments = docker_run(remote.host)
    assert values_of("--gpus", arguments) == ['"device=2,3"']
    assert values_of("--device", arguments) == ["/dev/nvidia2", "/dev/nvidia3", "/dev/nvidiactl", "/dev/nvidia-uvm"]


@pytest.mark.parametrize(
    ("program", "mib", "blocks"),
    [
        ("/usr/libexec/gnome-remote-desktop-daemon", 260, False),
        ("/opt/google/chrome/chrome --type=gpu-process", 140, False),
        ("/usr/bin/python3", 260, True),
        ("./simulate", 260, True),
        ("/opt/gromacs/bin/gmx", 700, True),
        ("/usr/local/bin/ollama", 9000, True),
    ],
)
def test_a_desktop_leaves_its_card_free(local: LocalBox, program: str, mib: int, blocks: bool) -> None:
    local.fit(Nvidia(1, desktop={program: mib}))
    if blocks:
        assert_says(local.refusal(), "device 0 is held", "--share-devices")
    assert given(local, CUDA, *(["--share-devices"] * blocks)) == (None, 1)


def test_runs_that_share_spread_over_the_cards(rrun: Rrun, local: LocalBox, tmp_path: Path) -> None:
    local.fit(Nvidia(2))
    script = ("--", "sh", "-c", f"echo card ${CUDA}; {until_exists(tmp_path / 'go')}")
    runs = [rrun.detach("--devices", "1", "--share-devices", *script) for _ in range(4)]
    (tmp_path / "go").touch()
    assert [rrun.run("attach", run).out for run in runs] == ["card 0\n", "card 1\n"] * 2


def test_each_slice_of_a_split_card_is_a_device(rrun: Rrun, local: LocalBox, tmp_path: Path) -> None:
    local.fit(Nvidia(1, slices=(COLLEAGUE, 0, 0)))
    first = rrun.start("launch", "--", "sh", "-c", f"echo ${CUDA}; {until_exists(tmp_path / 'go')}")
    assert first.stdout is not None
    assert first.stdout.readline().decode() == Nvidia.slice_uuid(1) + "\n"
    assert given(local, CUDA) == (Nvidia.slice_uuid(2), 1)
    assert_says(local.refusal("--env", f"{CUDA}={Nvidia.slice_uuid(0)}"), Nvidia.slice_uuid(0), f"pid {COLLEAGUE}")
    (tmp_path / "go").touch()
    finish(first)


@pytest.mark.parametrize("lacks", [("compute_cap", "mig.mode.current"), ("driver_version",)], ids=["old", "future"])
def test_a_driver_need_not_know_every_field(local: LocalBox, lacks: tuple[str, ...]) -> None:
    local.fit(Nvidia(2, lacks=lacks))
    assert given(local, CUDA) == (None, 2)


def test_a_jetson_has_no_drivers_version_and_a_runtime_of_its_own(remote: SshBox) -> None:
    remote.fit(Nvidia(1, name="Orin (nvgpu)", driver="[N/A]"))
    assert given(remote, CUDA, *BUSYBOX) == (None, 1)
    assert (values_of("--runtime", docker_run(remote.host)), values_of("--gpus", docker_run(remote.host))) == (
        ["nvidia"],
        [],
    )


def test_wsl_has_its_tool_outside_the_path(remote: SshBox) -> None:
    remote.host.write("/usr/lib/wsl/lib/nvidia-smi", Nvidia(1, desktop={"/Xwayland": 0}).script(), 0o755)
    try:
        assert given(remote, CUDA) == (None, 1)
    finally:
        remote.as_root("rm -r /usr/lib/wsl")


def test_with_a_full_tmp_runs_still_keep_apart_and_a_domain_user_logs_in(rrun: Rrun, sealed_lab: None) -> None:
    with lab.SshHost(docker=False) as host:
        box = SshBox(rrun, host)
        box.fit(Nvidia(2))
        box.as_root(r"useradd --badname -m -d /home/ann -p '*' 'CORP\ann' && cp -r /home/plain/.ssh /home/ann")
        box.as_root("chown -R --reference=/home/ann /home/ann; mount -t tmpfs -o size=4k t /tmp; echo x >/tmp/full")
        holder = rrun.detach(*box.on, "--devices", "1", "--", "sleep", "200")
        assert sh(rrun, f"id -un; echo ${CUDA}", "--on", rf"ssh://CORP\ann@{host.alias}").out == "CORP\\ann\n1\n"
        rrun.run("cancel", holder, stdout=subprocess.DEVNULL)
        box.as_root("mount -t tmpfs -o ro t /tmp; mount -t tmpfs -o ro t /dev/shm")
        assert_says(box.refusal(), "/tmp/rrun-devices", "RRUN_CLAIMS_DIR")
