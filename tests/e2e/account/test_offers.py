"""`rrun offers`, and needs such as A100:8."""

import re
from typing import Any

import pytest

import lab
from e2e.account.helpers import BARE, calls_of, let_time_pass
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, assert_says, plan, refused
from lab.aws.catalog import REGIONS

pytestmark = pytest.mark.account(kind="light")


def places(offers: list[dict[str, Any]]) -> list[tuple[str, str]]:
    return [(offer["type"], offer["region"]) for offer in offers]


@pytest.mark.account(price_factors={"spot p4d.24xlarge us-east-1b": 0.5})
def test_an_offer_has_devices_memory_and_both_prices(rrun: Rrun, account: lab.Account) -> None:
    first, second = rrun.json("offers", "A100:8")
    assert first == {
        "type": "p4d.24xlarge",
        "region": "us-east-1",
        "accelerator": "nvidia",
        "device": "A100",
        "devices": 8,
        "device_memory_gib": 40,
        "vcpus": 96,
        "memory_gib": 1152,
        "hourly_usd": pytest.approx(21.957642, abs=1e-4),
        "spot_usd": pytest.approx(21.957642 * 0.3 * 0.5, abs=1e-4),
        **dict.fromkeys(("nodes", "free_devices", "time_limit_seconds")),  # of a cluster
    }
    assert (second["type"], second["device_memory_gib"]) == ("p4de.24xlarge", 80)
    assert re.search(r"p4d\.24xlarge.*A100.*21\.9.*3\.29.*\n.*p4de\.24xlarge", rrun.run("offers", "A100:8").out)
    assert_only_read(account)


@pytest.mark.account(page_size=150, empty_pages=True)
def test_without_a_need_all_accelerators_are_listed_cheapest_first(rrun: Rrun, account: lab.Account) -> None:
    offers = rrun.json("offers")
    prices = [offer["hourly_usd"] for offer in offers]
    assert prices == sorted(prices)
    by_type = {offer["type"]: (offer["accelerator"], offer["devices"]) for offer in offers}
    assert by_type["dl1.24xlarge"] == ("gaudi", 8)
    assert by_type["trn1.32xlarge"] == ("neuron", 16)
    assert by_type["inf2.xlarge"] == ("neuron", 1), "it is in two of AWS's lists"
    assert "t3.micro" not in by_type


def test_a_need_takes_the_cheapest_fit(rrun: Rrun, account: lab.Account) -> None:
    cheapest = {
        "A100:8": "p4d.24xlarge",
        "a100-80GB:8": "p4de.24xlarge",
        "T4:1": "g4dn.xlarge",  # and not the cheaper T4g
        "T4:3": "g4dn.12xlarge",
        "Trainium:1": "trn1.2xlarge",
        "nvidia:4": "g4dn.12xlarge",
        "gpu:1": "g4dn.xlarge",
        "gpu-24GB:1": "g6.xlarge",
        "cpu:16": "c6i.4xlarge",
    }
    assert {need: plan(rrun, "--on", need)["instance"]["type"] for need in cheapest} == cheapest


def test_a_need_runs_and_the_record_names_the_type(rrun: Rrun, account: lab.Account) -> None:
    result = rrun.run("launch", "--on", "T4:1", *BARE, "--", "printenv", "RRUN_NUM_DEVICES")
    assert result.out == "1\n"
    assert rrun.show()["instance"]["type"] == account.machines[0].launch.type == "g4dn.xlarge"


@pytest.mark.parametrize("need", ["A100:64", "Abacus:1", "A100:0", "A100:many"])
def test_a_need_that_nothing_meets_is_named(rrun: Rrun, account: lab.Account, need: str) -> None:
    assert_says(refused(rrun, "--on", need, "--", "true"), need.partition(":")[2])
    assert_only_read(account)


@pytest.mark.account(price_factors={"on-demand us-west-2": 0.9, "spot us-east-1 p4de.24xlarge": 0.1})
def test_regions_are_compared_by_the_price_of_the_market(rrun: Rrun, account: lab.Account) -> None:
    regions = ("--region", "us-east-1,us-west-2")
    assert places(rrun.json("offers", "A100:8", *regions))[:2] == [
        ("p4d.24xlarge", "us-west-2"),
        ("p4d.24xlarge", "us-east-1"),
    ]
    assert places(rrun.json("offers", "A100:8", *regions, "--spot"))[0] == ("p4de.24xlarge", "us-east-1")
    assert places([plan(rrun, "--on", "A100:8", *regions)["instance"]]) == [("p4d.24xlarge", "us-west-2")]
    assert places([plan(rrun, "--on", "A100:8", *regions, "--spot")["instance"]]) == [("p4de.24xlarge", "us-east-1")]


def test_all_regions_are_those_that_the_account_has(rrun: Rrun, account: lab.Account) -> None:
    assert {offer["region"] for offer in rrun.json("offers", "T4:8", "--all-regions")} == set(REGIONS)


def test_a_price_that_may_not_be_read_is_unknown(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("GetProducts"))
    offers = rrun.json("offers", "A100:8")
    assert [(offer["hourly_usd"], offer["spot_usd"] > 0) for offer in offers] == [(None, True), (None, True)]


def test_types_and_prices_are_kept_for_a_day_and_spot_prices_for_minutes(rrun: Rrun, account: lab.Account) -> None:
    def asked_after(seconds: int) -> set[str]:
        let_time_pass(rrun, account, seconds)
        account.calls.clear()
        assert "p4d.24xlarge" in rrun.run("offers", "A100:8").out
        kinds = ("DescribeInstanceTypes", "GetProducts", "DescribeSpotPriceHistory")
        return {action for action in kinds if calls_of(account, action)}

    everything = asked_after(0)
    assert len(everything) == 3
    assert asked_after(0) == set()
    assert asked_after(3600) == {"DescribeSpotPriceHistory"}
    assert asked_after(25 * 3600) == everything
    for file in (rrun.home / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert asked_after(25 * 3600) == everything
