"""Images, Docker's flags, and machines without Docker."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, docker_run, launch_requests, sh

PYTORCH = "pytorch/pytorch:2.11.0-cuda12.8-cudnn9-runtime"
GAUDI = "vault.habana.ai/gaudi-docker/{}/ubuntu20.04/habanalabs/pytorch-installer-{}:latest"
SHOW_DEVICES = "echo $RRUN_ACCELERATOR $RRUN_NUM_DEVICES"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("instance_type", "ami", "image", "devices", "flags"),
    [
        ("dl1.24xlarge", "habana-1.5", GAUDI.format("1.5.0", "1.11.0"), "gaudi 8", {"--runtime=habana"}),
        ("g5.xlarge", "gpu", PYTORCH, "nvidia 1", {"--gpus"}),
        ("c6i.large", "ubuntu", PYTORCH, "none 0", set()),
    ],
    ids=["gaudi", "nvidia", "cpu"],
)
def test_each_vendor_gets_its_ami_image_and_flags(
    rrun: Rrun, account: lab.Account, instance_type: str, ami: str, image: str, devices: str, flags: set[str]
) -> None:
    assert sh(rrun, SHOW_DEVICES, "--on", instance_type, "--wait-cleanup").out == f"{devices}\n"
    assert launch_requests(account)[0]["ImageId"] == account.image_id(ami)
    arguments = set(docker_run(account.machines[0].host))
    assert image in arguments
    assert arguments & {"--runtime=habana", "--gpus"} == flags
    assert ("HABANA_VISIBLE_DEVICES=all" in arguments) == (ami == "habana-1.5")
    assert account.leftovers() == []


@pytest.mark.slow
def test_the_gaudi_image_fits_the_driver_that_the_machine_reports(rrun: Rrun, account: lab.Account) -> None:
    account.add_file("/usr/local/bin/hl-smi", "#!/bin/sh\necho 1.4.1-abc1234\n")
    sh(rrun, "true", "--on", "dl1.24xlarge")
    assert rrun.show()["image"] == GAUDI.format("1.4.1", "1.10.2")


@pytest.mark.slow
def test_a_gaudi_image_of_another_release_is_named_before_the_job_starts(rrun: Rrun, account: lab.Account) -> None:
    options = ("--ami", account.image_id("habana-1.4"), "--image", GAUDI.format("1.10.0", "2.0.1"))
    said = sh(rrun, "echo STARTED$? >&2", "--on", "dl1.24xlarge", "--quiet", *options, status=None).err
    assert_says(said.partition("STARTED0")[0], "1.4.1", "1.10.0")


@pytest.mark.slow
@pytest.mark.account(docker=False)
def test_docker_is_installed_where_the_ami_lacks_it(rrun: Rrun, account: lab.Account) -> None:
    result = sh(rrun, "ls /.dockerenv; umask 077; echo 1 >model", "--on", "t3.micro", "--image", "busybox")
    assert result.out == "/.dockerenv\n"
    assert rrun.results() == {"model": b"1\n"}


@pytest.mark.parametrize(
    ("image", "cause"),
    [("lab/python:missing", "no image of that name"), ("ghcr.io/private/model", "login")],
    ids=["wrong_name", "missing_login"],
)
def test_a_failed_pull_names_its_cause(
    rrun: Rrun, ssh_host: lab.SshHost, on_host: tuple[str, ...], image: str, cause: str
) -> None:
    result = sh(rrun, "echo ran", *on_host, "--image", image, status=125)
    assert result.out == ""
    assert_says(result.err, image, cause)
    assert rrun.show()["id"] not in ssh_host.ssh("find ~/.rrun").stdout


@pytest.mark.slow
@pytest.mark.account(disk_mib=400)
def test_a_pull_that_fills_the_disk_says_so_and_leaves_nothing(rrun: Rrun, account: lab.Account) -> None:
    result = sh(rrun, "true", "--on", "t3.micro", "--image", "lab/huge", "--wait-cleanup", status=125)
    assert_says(result.err, "lab/huge", "disk is full", "--disk")
    assert account.leftovers() == []


def test_shared_memory_is_as_large_as_the_hosts(
    rrun: Rrun, ssh_host: lab.SshHost, in_container: tuple[str, ...]
) -> None:
    size = "stat -f -c '%b %S' /dev/shm"
    script = f"head -c 100000000 /dev/zero >/dev/shm/batch && rm /dev/shm/batch && {size}"
    assert sh(rrun, script, *in_container).out == ssh_host.ssh(size).stdout


def test_docker_args_reach_docker_and_replace_defaults(rrun: Rrun, in_container: tuple[str, ...]) -> None:
    options = ("--docker-arg=--shm-size=8m", "--docker-arg", "-e", "--docker-arg", "A=two words")
    assert sh(rrun, 'echo "$A"; stat -f -c %b /dev/shm', *in_container, *options).out == "two words\n2048\n"


def test_a_job_may_run_as_another_user_of_the_container(rrun: Rrun, in_container: tuple[str, ...]) -> None:
    rrun.write("input", "data")
    assert sh(rrun, "id -u; cp input model", *in_container, "--docker-arg=--user=4321").out == "4321\n"
    assert rrun.results() == {"model": b"data"}


def test_an_argument_that_docker_refuses_is_not_the_jobs_failure(rrun: Rrun, in_container: tuple[str, ...]) -> None:
    result = sh(rrun, "true", *in_container, "--docker-arg=--no-such-flag", status=125)
    assert_says(result.err, "unknown flag: --no-such-flag")
    assert rrun.show()["job_exit_code"] is None


def test_the_setup_runs_in_an_image_without_bash(rrun: Rrun, on_host: tuple[str, ...]) -> None:
    assert sh(rrun, "echo $A", *on_host, "--image", "busybox", "--setup", "export A=1").out == "1\n"


@pytest.mark.slow
def test_a_host_with_no_docker_and_no_sudo_runs_jobs_bare(rrun: Rrun, sealed_lab: None) -> None:
    with lab.SshHost(docker=False) as host:
        on = ("--on", f"ssh://plain@{host.alias}")
        assert sh(rrun, "id -un | tee model", *on).out == "plain\n"
        assert rrun.results() == {"model": b"plain\n"}
        assert_says(sh(rrun, "true", *on, "--image", "busybox", status=125).err, "Docker", "--image none")


def test_a_user_who_may_not_use_docker_is_told_so(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    result = sh(rrun, "true", "--on", f"ssh://plain@{ssh_host.alias}", "--image", "busybox", status=125)
    assert_says(result.err, "permission denied", "docker group")
