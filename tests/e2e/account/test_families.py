"""Types that need more than rrun's own AMI and image, and nodes that would not use their EFAs."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, assert_says, plan, refused, sh

pytestmark = pytest.mark.account(kind="light")


def warnings(rrun: Rrun, *options: str) -> str:
    return "".join(rrun.run("launch", "--dry-run", *options, "--", "true").err.split("warning")[1:])


@pytest.mark.parametrize(
    ("instance_type", "why"),
    [
        ("inf1.xlarge", "first Inferentia"),
        ("p3.2xlarge", "open driver"),
        ("p3dn.24xlarge", "open driver"),
        ("g6f.large", "GRID"),
        ("gr6f.4xlarge", "GRID"),
    ],
)
def test_a_type_that_cannot_work_takes_an_ami(rrun: Rrun, account: lab.Account, instance_type: str, why: str) -> None:
    assert_says(refused(rrun, "--on", instance_type, "--", "true"), why, "--ami")
    assert not warnings(rrun, "--on", instance_type, "--ami", account.image_id("ubuntu"), "--image", "mine")
    assert not warnings(rrun, "--on", instance_type, "--devices", "0")
    assert_only_read(account)


def test_no_need_chooses_such_a_type(rrun: Rrun, account: lab.Account) -> None:
    assert plan(rrun, "--on", "neuron:1")["instance"]["type"] == "inf2.xlarge"
    assert_says(refused(rrun, "--on", "V100:8", "--", "true"), "open driver", "--ami")
    assert_says(refused(rrun, "--on", "T4G:1", "--", "true"), "no code for the T4G", "--image")
    assert plan(rrun, "--on", "V100:8", "--ami", account.image_id("gpu"))["instance"]["type"] == "p3.16xlarge"


def test_the_plan_has_the_image_for_the_card(rrun: Rrun, account: lab.Account) -> None:
    assert "cuda12.8" in plan(rrun, "--on", "g5.xlarge")["image"]
    assert "cuda12.6" in plan(rrun, "--on", "p3.2xlarge", "--ami", account.image_id("gpu"))["image"]


def test_nodes_are_told_what_keeps_them_from_their_efas(rrun: Rrun, account: lab.Account) -> None:
    pair = ("--on", "p4d.24xlarge", "--nodes", "2")
    private = ("--subnet", subnet := account.add_subnet(routed=False), "--tunnel", "eice")
    account.add_connect_endpoint(subnet)
    assert_says(warnings(rrun, *pair), "only 1 of its 4 EFAs", "--tunnel", "TCP and not EFA, since the default image")
    assert_says(warnings(rrun, *pair, *private, "--image", "mine"), "unless the image has aws-ofi-nccl")
    assert not warnings(rrun, *pair, *private, "--image", "none")
    assert not warnings(rrun, "--on", "p4d.24xlarge")
    assert_says(refused(rrun, "--on", "trn1.32xlarge", "--nodes", "2", "--", "true"), "all 8 of their EFAs", "--tunnel")


def test_bare_metal_has_longer_to_boot(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "true", "--on", "c5.metal", "--image", "none", "--wait-cleanup")
    assert rrun.show()["job"]["boot_timeout"] in (1800, "30m", "1800s")
