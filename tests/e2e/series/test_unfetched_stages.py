"""A stage that has succeeded, but whose results are not all here, never hands on only a part of them."""

from pathlib import Path

import pytest

import lab
from e2e.crash.moments import die_when, in_stage
from e2e.data.conftest import bucket
from e2e.harness import Rrun
from e2e.promises.support import gate, open_gate, skip_the_hold, until
from e2e.series.support import Tally, outputs, states, write_stages

__all__ = ["bucket"]

pytestmark = pytest.mark.account(kind="light")

BOTH_FILES = "1\n2\n"


def in_two_parts(pause: str) -> dict[str, object]:
    return {"command": f"echo 1 >early; {pause}; echo 2 >late", "mirror": "1s"}


def wait_for_the_first_part(rrun: Rrun) -> None:
    until(lambda: any(rrun.project.glob("rrun-results/*/prepare/early")), "the first file to be mirrored")


@pytest.fixture
def only_in_the_store(rrun: Rrun, account: lab.Account, bucket: str) -> str:
    """A pipeline whose first stage ended after the laptop had died. Later instances do not wait at the gate."""
    on_ec2 = {"on": "m6i.large", "image": "none", "instance_profile": "worker", "store": f"s3://{bucket}/runs"}
    write_stages(rrun, prepare=in_two_parts(f"[ -e /later ] || {gate()}") | on_ec2, train="cat early late")
    pipeline = rrun.detach()
    wait_for_the_first_part(rrun)
    rrun.die()
    open_gate(account.machines[0].host)
    skip_the_hold(account.machines[0])
    assert states(rrun) == ["succeeded", "pending"]
    assert not Path(rrun.show()["results"], "prepare/late").exists()
    account.add_file("/later", "")
    return pipeline


@pytest.mark.slow
def test_the_next_stage_gets_what_is_only_in_the_store(
    rrun: Rrun, account: lab.Account, only_in_the_store: str
) -> None:
    rrun.run("logs", "--follow", only_in_the_store)  # which, unlike `wait`, itself fetches no results
    assert (states(rrun), outputs(rrun)[1]) == (["succeeded", "succeeded"], BOTH_FILES)
    assert "StartInstances" not in account.actions()


@pytest.mark.slow
def test_a_stage_that_is_only_in_the_store_does_not_pass_for_cached(rrun: Rrun, only_in_the_store: str) -> None:
    assert rrun.run("launch", "--wait-cleanup").out == BOTH_FILES
    assert states(rrun) == ["succeeded", "succeeded"]


def test_a_stage_that_is_not_collected_does_not_pass_for_cached(rrun: Rrun, tally: Tally) -> None:
    def let_it_end() -> None:
        wait_for_the_first_part(rrun)
        tally.open()

    write_stages(rrun, prepare=in_two_parts(tally.wait()), train="cat early late")
    die_when(rrun, in_stage("ended"), "launch", meanwhile=let_it_end)
    assert rrun.run("launch", "--wait-cleanup").out == BOTH_FILES
    assert states(rrun) == ["succeeded", "succeeded"]
