"""Finding a host's devices and driver, and the image that fits them."""

import pytest

import lab
from e2e.devices.boxes import BUSYBOX, LocalBox, SshBox, assert_matches, gaudi_image, values_of
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, assert_says, docker_run, launch_requests, refused, sh
from lab.status_tools import Amd, Cards, Gaudi, Neuron, Nvidia

SHOW_DEVICES = "echo $RRUN_ACCELERATOR $RRUN_NUM_DEVICES"
NEURON_IMAGE = "public.ecr.aws/neuron/pytorch-training-neuronx:2.9.0-neuronx-py312-sdk2.30.0-ubuntu24.04"


@pytest.mark.parametrize(
    ("cards", "facts"),
    [
        pytest.param(Gaudi(name="HL-205", driver="1.5.0-610aa12"), ["HL-205", "1.5.0"], id="gaudi1"),
        pytest.param(Gaudi(driver="1.18.0-ee698fb"), ["HL-225", "1.18.0"], id="gaudi2"),
        pytest.param(Nvidia(4), ["A100", "570.172.08"], id="nvidia"),
        pytest.param(Neuron(1), [], id="one_neuron"),
        pytest.param(Neuron(16), [], id="many_neurons"),
        pytest.param(Amd(2, rocm=5), ["MI300X"], id="amd_that_refuses_driver"),
        pytest.param(Amd(3, rocm=6, driver="6.8.5"), ["MI300X", "6.8.5"], id="rocm6"),
        pytest.param(Amd(8, rocm=7), ["MI300X", "6.16.6"], id="rocm7"),
    ],
)
def test_idle_devices_are_found_and_all_given_to_the_job(local: LocalBox, cards: Cards, facts: list[str]) -> None:
    local.fit(cards)
    assert local.sh(SHOW_DEVICES).out == f"{cards.vendor} {cards.count}\n"
    assert_says(local.doctor("--devices", str(cards.count)), str(cards.count), *facts)


def test_a_host_without_devices_runs_jobs_and_passes_the_check(local: LocalBox) -> None:
    assert local.sh(SHOW_DEVICES).out == "none 0\n"
    local.doctor()


def test_a_leftover_tool_of_another_vendor_does_not_hide_the_devices(local: LocalBox) -> None:
    local.fit(Nvidia(fault="NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."))
    local.fit(Amd(2))
    assert local.sh(SHOW_DEVICES).out == "amd 2\n"


@pytest.mark.parametrize("output", ["", "[]", "{}", '{"gpu_data": 1}', "[null, 1]", "N/A, N/A", "[{"])
def test_tools_that_print_nonsense_mean_no_devices(local: LocalBox, output: str) -> None:
    for tool in ("hl-smi", "nvidia-smi", "neuron-ls", "amd-smi"):
        local.install(tool, f"#!/bin/sh\necho '{output}'\n")
    assert local.sh(SHOW_DEVICES).out == "none 0\n"


@pytest.mark.parametrize(
    ("cards", "image"),
    [
        pytest.param(Gaudi(name="HL-205", driver="1.4.0-d8f95f4"), gaudi_image("1.4.0", "1.10.2", "20.04"), id="1.4"),
        pytest.param(Gaudi(name="HL-205", driver="1.21.0-abc"), gaudi_image("1.21.0", "2.6.0"), id="gaudi1_1.21"),
        pytest.param(Gaudi(driver="1.15.2-abc"), gaudi_image("1.15.3", "2.2.0"), id="unlisted_patch"),
        pytest.param(Gaudi(name="HL-325L", driver="1.23.0-abc"), gaudi_image("1.23.0", "2.9.0"), id="gaudi3_1.23"),
        pytest.param(Nvidia(), "pytorch/pytorch:2.11.0-cuda12.8-cudnn9-runtime", id="cuda12"),
        pytest.param(Nvidia(driver="470.256.02"), "pytorch/pytorch:2.7.1-cuda11.8-cudnn9-devel", id="cuda11"),
        pytest.param(Neuron(2), NEURON_IMAGE, id="neuron"),
        pytest.param(Amd(2), "rocm/pytorch:rocm7.2_ubuntu24.04_py3.12_pytorch_release_2.9.1", id="amd"),
    ],
)
def test_image_auto_fits_the_driver(remote: SshBox, cards: Cards, image: str) -> None:
    remote.fit(cards)
    assert_says(remote.doctor("--image", "auto"), image)


def test_the_job_runs_in_the_image_that_fits(rrun: Rrun, remote: SshBox) -> None:
    remote.fit(Gaudi(driver="1.18.0-ee698fb"))
    assert remote.sh(f"[ -e /.dockerenv ] && {SHOW_DEVICES}", "--image", "auto").out == "gaudi 8\n"
    assert rrun.show()["image"] == gaudi_image("1.18.0", "2.4.0")
    assert_says(" ".join(docker_run(remote.host)), rrun.show()["image"], "HABANA_VISIBLE_DEVICES=all")


def test_a_host_of_ones_own_gets_no_container_unasked(rrun: Rrun, remote: SshBox) -> None:
    remote.fit(Gaudi())
    assert remote.sh(f"[ ! -e /.dockerenv ] && {SHOW_DEVICES}").out == "gaudi 8\n"
    assert rrun.show()["image"] is None


def test_first_generation_gaudi_never_gets_an_image_after_1_21(remote: SshBox) -> None:
    remote.fit(Gaudi(name="HL-205", driver="1.22.0-abc1234"))
    assert_says(remote.doctor("--image", "auto"), gaudi_image("1.21.4", "2.6.0"))
    for said in remote.objections("--image", gaudi_image("1.22.0", "2.7.1")):
        assert_says(said, "first-generation", "1.21")


def test_a_gaudi_driver_that_no_known_image_fits_is_named(remote: SshBox) -> None:
    remote.fit(Gaudi(driver="1.99.0-abc1234"))
    assert_says(remote.refusal("--image", "auto"), "1.99.0", "--image")


@pytest.mark.parametrize("driver", ["1.20.0-abc1234", "1.23.0-abc1234"])
def test_lazy_mode_is_set_whichever_default_the_release_has(local: LocalBox, driver: str) -> None:
    local.fit(Gaudi(driver=driver))
    assert local.variables()["PT_HPU_LAZY_MODE"] == "1"
    assert local.variables("--env", "PT_HPU_LAZY_MODE=0")["PT_HPU_LAZY_MODE"] == "0"


def test_lazy_mode_is_set_in_any_image_before_the_setup(remote: SshBox) -> None:
    remote.fit(Gaudi())
    setup = ("--setup", "export EARLIER=$PT_HPU_LAZY_MODE")
    assert remote.sh("echo $EARLIER $PT_HPU_LAZY_MODE", *BUSYBOX, *setup).out == "1 1\n"


@pytest.mark.slow
def test_a_neuron_instance_gets_its_ami_image_and_devices(rrun: Rrun, account: lab.Account) -> None:
    result = sh(rrun, f"{SHOW_DEVICES} /dev/neuron*", "--on", "trn1.2xlarge", "--wait-cleanup")
    assert result.out == "neuron 1 /dev/neuron0\n"
    assert launch_requests(account)[0]["ImageId"] == account.image_id("neuron")
    assert rrun.show()["image"] == NEURON_IMAGE
    assert values_of("--device", docker_run(account.machines[0].host)) == ["/dev/neuron0"]


def test_where_dl1_is_not_offered_the_error_points_elsewhere(rrun: Rrun, account: lab.Account) -> None:
    said = refused(rrun, "--on", "dl1.24xlarge", "--region", "eu-west-1", "--", "true")
    assert_matches(said, "dl1.24xlarge is not offered", "withdrawn", "--on ssh://", r"p4d\.24xlarge")
    assert_only_read(account)
