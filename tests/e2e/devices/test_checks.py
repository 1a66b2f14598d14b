"""The check before a job starts, and `rrun doctor`, which runs it alone."""

import json
from collections.abc import Iterator

import pytest

import lab
from e2e.devices.boxes import BUSYBOX, KERNEL_COMMAND, LocalBox, SshBox, assert_matches, gaudi_image
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from lab.status_tools import Amd, Cards, Gaudi, Neuron, Nvidia

EIGHT_RANKS = ("--launcher", "mpi", "--procs", "8")
TRAIN = ("python3", "train.py")


@pytest.fixture
def kernel_in_container(remote: SshBox) -> Iterator[int]:
    """The pid, as the host sees it, of a notebook's kernel in the container `anns-jupyter`."""
    remote.host.write("/opt/kernel/python3", "#!/bin/sh\nsleep 600\nexit\n", 0o755)
    options = "--detach --network=none --name anns-jupyter --volume /opt/kernel:/conda"
    remote.as_root(f"docker run {options} busybox /conda/python3 {KERNEL_COMMAND}")
    yield int(remote.as_root("docker inspect --format '{{.State.Pid}}' anns-jupyter"))
    remote.as_root("docker rm --force anns-jupyter; rm -r /opt/kernel")


@pytest.fixture(scope="module")
def neglected_host(sealed_lab: None) -> Iterator[lab.SshHost]:
    """It has a small disk, and a Docker with no vendor's runtime."""
    with lab.SshHost(disk_mib=2048) as ssh_host:
        settings = json.loads(ssh_host.host.path("/etc/docker/daemon.json").read_text())
        ssh_host.host.write("/etc/docker/daemon.json", json.dumps(settings | {"runtimes": {}}))
        ssh_host.host.shell("rm /usr/bin/nvidia-container-runtime-hook; systemctl restart docker").check_returncode()
        yield ssh_host


@pytest.fixture
def neglected(rrun: Rrun, neglected_host: lab.SshHost) -> Iterator[SshBox]:
    box = SshBox(rrun, neglected_host)
    yield box
    box.as_root("rm -f /home/ballast")
    box.remove_cards()


@pytest.mark.parametrize("options", [EIGHT_RANKS, ("--launcher", "mpi")], ids=["eight_ranks", "one_per_card"])
def test_a_notebook_kernel_on_one_of_eight_cards_is_named_before_anything_starts(
    local: LocalBox, kernel: int, options: tuple[str, ...]
) -> None:
    local.fit(Gaudi(name="HL-205", driver="1.4.1-abc1234", holders={5: kernel}))
    for said in local.objections(*options, command=TRAIN):
        assert_matches(said, rf"\b{kernel}\b", KERNEL_COMMAND, r"\b8\b")


def test_a_kernel_in_a_container_is_named_with_its_container(remote: SshBox, kernel_in_container: int) -> None:
    remote.fit(Gaudi(holders={0: kernel_in_container}))
    for said in remote.objections(*EIGHT_RANKS, *BUSYBOX, command=TRAIN):
        assert_matches(said, rf"\b{kernel_in_container}\b", KERNEL_COMMAND, "anns-jupyter")


def test_a_holder_that_only_root_can_see_is_found_through_sudo(remote: SshBox, kernel_in_container: int) -> None:
    holders = {0: kernel_in_container}
    remote.host.write("/opt/kernel/hl-smi", Gaudi(holders=holders).script(), 0o755)
    as_root = '#!/bin/sh\n[ "$(id -u)" != 0 ] || exec /opt/kernel/hl-smi "$@"\n'
    remote.host.write(Gaudi.path, as_root + Gaudi(holders=holders, sees_pids=False).script(), 0o755)
    assert_matches(remote.refusal("--devices", "8"), rf"\b{kernel_in_container}\b", KERNEL_COMMAND)


def test_a_card_whose_holder_is_hidden_still_counts_as_busy(local: LocalBox, kernel: int) -> None:
    local.fit(Gaudi(holders={5: kernel}, sees_pids=False))
    assert_matches(local.refusal("--devices", "8"), r"\b5\b", "sudo|root")


@pytest.mark.parametrize("vendor", [Nvidia, Neuron, Amd])
def test_the_holder_is_named_for_every_vendor(local: LocalBox, kernel: int, vendor: type[Cards]) -> None:
    local.fit(vendor(2, holders={1: kernel}))
    for said in local.objections("--devices", "2"):
        assert_matches(said, rf"\b{kernel}\b", KERNEL_COMMAND)


@pytest.mark.parametrize(
    ("cards", "cure"),
    [(Gaudi(fault=Gaudi.NOT_LOADED), "modprobe habanalabs"), (Nvidia(fault=Nvidia.MISMATCH), "reboot")],
    ids=["gaudi", "nvidia"],
)
def test_a_driver_that_does_not_answer_is_named_with_its_cure(local: LocalBox, cards: Cards, cure: str) -> None:
    local.fit(cards)
    for said in local.objections("--devices", "1"):
        assert_matches(said, "driver", cure)
    assert local.sh("echo ran", "--devices", "0").out == "ran\n"


def test_a_launcher_does_not_fall_back_to_the_cpu_when_the_driver_is_broken(local: LocalBox) -> None:
    local.fit(Gaudi(fault=Gaudi.NOT_LOADED))
    for said in local.objections("--launcher", "mpi"):
        assert_says(said, "driver is not loaded")


def test_more_devices_than_the_host_has_are_refused_at_once(local: LocalBox) -> None:
    for said in local.objections("--devices", "1"):
        assert_matches(said, r"\b(no|none|0)\b")
    local.fit(Nvidia(4))
    for said in local.objections("--devices", "5"):
        assert_matches(said, r"\b5\b", r"\b4\b")


def test_a_container_that_the_runtime_left_without_cards_does_not_run_the_job(remote: SshBox) -> None:
    remote.fit(Gaudi())
    failure = "--docker-arg=--env=HABANA_RUNTIME_ERROR=failed to mount accel0"
    result = remote.sh("echo ran", *BUSYBOX, failure, status=125)
    assert result.out == ""
    assert_says(result.err, "failed to mount accel0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cards", "runtime"),
    [(Gaudi(), "habana.container.runtime"), (Nvidia(), "nvidia.container.toolkit")],
    ids=["gaudi", "nvidia"],
)
@pytest.mark.xdist_group("neglected")
def test_a_runtime_that_docker_lacks_is_named(neglected: SshBox, cards: Cards, runtime: str) -> None:
    neglected.fit(cards)
    for said in neglected.objections(*BUSYBOX):
        assert_matches(said, runtime)
    neglected.doctor()


@pytest.mark.slow
@pytest.mark.xdist_group("neglected")
def test_a_nearly_full_disk_is_named(neglected: SshBox) -> None:
    neglected.doctor()
    neglected.host.disk.fill(leave_bytes=4 << 20)
    for said in neglected.objections():
        assert_matches(said, "disk", r"\d ?[MK]")


def test_an_image_of_another_release_is_refused_with_the_one_that_fits(remote: SshBox) -> None:
    remote.fit(Gaudi(name="HL-205", driver="1.4.0-abc1234"))
    for said in remote.objections("--image", gaudi_image("1.10.0", "2.0.1", "20.04")):
        assert_says(said, "1.10.0", gaudi_image("1.4.0", "1.10.2", "20.04"))


@pytest.mark.parametrize(
    ("cards", "image"),
    [
        pytest.param(Gaudi(name="HL-205", driver="1.4.0-abc"), gaudi_image("1.4.1", "1.10.2", "20.04"), id="patch"),
        pytest.param(Gaudi(driver="1.17.0-abc"), gaudi_image("1.16.2", "2.2.2"), id="1.16_on_1.17"),
        pytest.param(Gaudi(), "registry.lab/team/trainer:1.10.0", id="own_image"),
    ],
)
def test_an_image_that_may_differ_passes(remote: SshBox, cards: Cards, image: str) -> None:
    remote.fit(cards)
    remote.doctor("--image", image)


@pytest.mark.parametrize(
    ("cards", "devices", "most"),
    [(Gaudi(), "all", 8), (Gaudi(), "2", 2), (Neuron(3), "all", 6)],
    ids=["all_cards", "subset", "neuron_cores"],
)
def test_ranks_must_fit_the_devices(local: LocalBox, cards: Cards, devices: str, most: int) -> None:
    local.fit(cards)
    options = ("--launcher", "mpi", "--devices", devices, "--procs")
    for said in local.objections(*options, str(most + 1)):
        assert_matches(said, rf"\b{most + 1}\b", rf"\b{most}\b", "--procs")
    local.doctor(*options, str(most))


@pytest.mark.parametrize(
    ("inner", "command"),
    [
        ("mpirun", "/opt/amazon/openmpi/bin/mpirun -n 8 python3 train.py"),
        ("torchrun", "torchrun train.py"),
        ("torch.distributed.run", "python3 -u -m torch.distributed.run train.py"),
        ("deepspeed", "deepspeed train.py"),
        ("accelerate", "accelerate launch train.py"),
        ("gaudi_spawn.py", "python3 ../gaudi_spawn.py --world_size 8 --use_mpi train.py"),
    ],
    ids=lambda value: value.split()[0].rpartition("/")[2],
)
def test_a_launcher_inside_a_launcher_is_refused(rrun: Rrun, local: LocalBox, inner: str, command: str) -> None:
    local.fit(Gaudi())
    words = ("--launcher", "mpi", "--", *command.split())
    assert_says(rrun.run("launch", *words, status=125).err, inner, "--launcher")
    assert_says(local.doctor(*words, status=125), inner, "--launcher")
    local.doctor(*words[2:])


def test_an_argument_that_only_mentions_a_launcher_passes(local: LocalBox) -> None:
    local.doctor("--launcher", "mpi", "--", *TRAIN, "--deepspeed", "deepspeed.json", "--engine", "deepspeed")


def test_doctor_reports_in_json_and_starts_nothing(rrun: Rrun, remote: SshBox) -> None:
    remote.fit(Gaudi(holders={2: 1}))
    words = ("doctor", *remote.on, "--json", "--devices")
    checks = json.loads(rrun.run(*words, "4", "--", "touch", "/tmp/doctor-ran").stdout)
    assert [check["name"] for check in checks] == ["devices", "free", "ranks", "image", "runtime", "disk"]
    (failed,) = (check for check in json.loads(rrun.run(*words, "8", status=125).stdout) if not check["passed"])
    assert (failed["on"], failed["name"]) == (remote.on[1], "free")
    assert_says(failed["finding"], "device 2", "pid 1 ")
    assert rrun.json("ls") == []
    assert not remote.host.path("/tmp/doctor-ran").exists()
