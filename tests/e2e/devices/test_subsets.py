"""`--devices N`: which cards a job gets, and how it is told."""

import pytest

from e2e.devices.boxes import BUSYBOX, LocalBox, SshBox, assert_matches, numbers, values_of
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, docker_run, refused
from lab.status_tools import Amd, Gaudi, Neuron, Nvidia

GROUPS = {1: [[module] for module in range(8)], 2: [[0, 1], [2, 3], [4, 5], [6, 7]], 4: [[0, 1, 2, 3], [4, 5, 6, 7]]}


def holding_modules(pid: int, *modules: int) -> Gaudi:
    return Gaudi(holders={Gaudi.MODULES.index(module): pid for module in modules})


def modules_of(variables: dict[str, str]) -> list[int]:
    modules = numbers(variables["HABANA_VISIBLE_MODULES"])
    assert variables["RRUN_NUM_DEVICES"] == str(len(modules))
    return modules


@pytest.mark.parametrize("count", [1, 2, 4])
def test_gaudi_cards_come_in_valid_module_groups(local: LocalBox, count: int) -> None:
    local.fit(Gaudi())
    assert modules_of(local.variables("--devices", str(count))) in GROUPS[count]


@pytest.mark.parametrize(
    ("busy", "wanted"), [((0, 1, 2, 3, 4, 5, 7), [6]), ((0, 3, 4), [6, 7]), ((2,), [4, 5, 6, 7])], ids=["1", "2", "4"]
)
def test_the_group_is_one_with_no_busy_card(
    local: LocalBox, kernel: int, busy: tuple[int, ...], wanted: list[int]
) -> None:
    local.fit(holding_modules(kernel, *busy))
    assert modules_of(local.variables("--devices", str(len(wanted)))) == wanted


def test_enough_free_cards_that_form_no_group_are_refused(local: LocalBox, kernel: int) -> None:
    local.fit(holding_modules(kernel, 0, 7))
    assert_says(local.refusal("--devices", "4"), str(kernel))


@pytest.mark.parametrize("count", ["3", "6"])
def test_a_number_that_gaudi_cannot_group_is_refused_with_those_it_can(local: LocalBox, count: str) -> None:
    local.fit(Gaudi())
    assert_matches(local.refusal("--devices", count), rf"\b{count}\b", r"\b2\b", r"\b4\b", r"\b8\b")


def test_a_gaudi_container_mounts_by_index_and_runs_by_module(remote: SshBox) -> None:
    remote.fit(holding_modules(1, 0, 3, 4))
    assert modules_of(remote.variables(*BUSYBOX, "--devices", "2")) == [6, 7]
    arguments = docker_run(remote.host)
    assert values_of("--runtime", arguments) == ["habana"]
    mounted = [value for value in values_of("-e", arguments) if value.startswith("HABANA_VISIBLE_DEVICES=")]
    assert [sorted(numbers(value.partition("=")[2])) for value in mounted] == [[1, 3]]


def test_a_bare_nvidia_job_sees_only_free_cards(local: LocalBox, kernel: int) -> None:
    local.fit(Nvidia(4, holders={0: kernel, 2: kernel}))
    variables = local.variables("--devices", "2")
    # CUDA numbers cards in an order of its own, unless they are named by UUID or it is told to follow the bus.
    by_index = variables["CUDA_VISIBLE_DEVICES"] == "1,3" and variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    assert by_index or variables["CUDA_VISIBLE_DEVICES"] == f"{Nvidia.uuid(1)},{Nvidia.uuid(3)}"


def test_an_nvidia_container_gets_its_cards_from_docker_and_numbers_them_anew(remote: SshBox) -> None:
    remote.fit(Nvidia(4, holders={0: 1, 2: 1}))
    by_uuid = f"{Nvidia.uuid(1)},{Nvidia.uuid(3)}"
    assert remote.variables(*BUSYBOX, "--devices", "2").get("CUDA_VISIBLE_DEVICES") in (None, "0,1", by_uuid)
    assert values_of("--gpus", docker_run(remote.host)) in (['"device=1,3"'], [f'"device={by_uuid}"'])


def test_a_bare_neuron_job_gets_the_cores_of_its_devices(local: LocalBox, kernel: int) -> None:
    local.fit(Neuron(4, holders={0: kernel, 1: kernel}))
    assert numbers(local.variables("--devices", "2")["NEURON_RT_VISIBLE_CORES"]) == [4, 5, 6, 7]


def test_a_neuron_container_gets_one_file_for_each_device(remote: SshBox) -> None:
    remote.fit(Neuron(4, holders={0: 1, 1: 1}))
    said = remote.sh("echo /dev/neuron* ${NEURON_RT_VISIBLE_CORES:-0-3}", *BUSYBOX, "--devices", "2").out.split()
    assert (said[:-1], numbers(said[-1])) == (["/dev/neuron2", "/dev/neuron3"], [0, 1, 2, 3])


@pytest.mark.parametrize("rocm", [6, 7])
def test_a_bare_amd_job_is_restricted_once(local: LocalBox, kernel: int, rocm: int) -> None:
    local.fit(Amd(4, holders={0: kernel, 2: kernel}, rocm=rocm))
    variables = local.variables("--devices", "2")
    # HIP counts among the cards that ROCr has left, so the same list in both would lose cards.
    lists = (variables.get("ROCR_VISIBLE_DEVICES"), variables.get("HIP_VISIBLE_DEVICES"))
    assert lists in [("1,3", None), ("1,3", "0,1"), (None, "1,3")]


def test_an_amd_container_gets_the_render_nodes_of_its_cards(remote: SshBox) -> None:
    remote.fit(Amd(4, holders={0: 1, 2: 1}))
    script = "echo /dev/kfd* /dev/dri/render* ${ROCR_VISIBLE_DEVICES:-0,1}"
    said = remote.sh(script, *BUSYBOX, "--devices", "2").out.split()
    assert said == ["/dev/kfd", Amd.render_node(1), Amd.render_node(3), "0,1"]
    assert "seccomp=unconfined" in values_of("--security-opt", docker_run(remote.host))


def test_with_no_number_and_no_launcher_a_job_takes_what_is_free(local: LocalBox, kernel: int) -> None:
    local.fit(Nvidia(4, holders={1: kernel}))
    assert local.variables()["RRUN_NUM_DEVICES"] == "3"
    assert_says(local.refusal("--devices", "all"), str(kernel))


def test_zero_devices_hides_them_all_even_when_all_are_busy(local: LocalBox, kernel: int) -> None:
    local.fit(Nvidia(2, holders={0: kernel, 1: kernel}))
    variables = local.variables("--devices", "0")
    assert (variables["RRUN_NUM_DEVICES"], variables["CUDA_VISIBLE_DEVICES"]) == ("0", "")


def test_a_container_with_zero_devices_needs_no_vendors_runtime(remote: SshBox) -> None:
    remote.fit(Gaudi())
    remote.sh("true", *BUSYBOX, "--devices", "0")
    assert values_of("--runtime", docker_run(remote.host)) == []


@pytest.mark.parametrize("count", ["-1", "two", "1.5", "0,1"])
def test_devices_takes_a_count_or_all(rrun: Rrun, local: LocalBox, count: str) -> None:
    assert_says(refused(rrun, f"--devices={count}", "--", "true"), "devices", count)
