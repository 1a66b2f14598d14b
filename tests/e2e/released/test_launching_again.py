"""A new launch recognises what a release left: its cached stages, and the machines that it kept."""

import json
import time

import pytest

import lab
from e2e.harness import Result
from e2e.released import job
from e2e.released.stories import Case, Scene, cases, members_of
from e2e.released.world import clock
from e2e.warm.support import files_sent


def launch(scene: Scene, *options: str) -> Result:
    return scene.rrun.run("launch", *options)


def its_stages_are_cached(scene: Scene) -> None:
    stages = members_of(json.loads(launch(scene, "--json", "--wait-cleanup").stdout))
    assert [(stage["state"], stage["id"]) for stage in stages] == [
        ("cached", stage["id"]) for stage in members_of(scene.before)
    ]
    assert scene.launched() == []


def only_the_stage_that_was_sent_anothers_env_file_runs(scene: Scene) -> None:
    """Format 1 sent it along. So that stage's files are not the same any more."""
    prepare, train = members_of(json.loads(launch(scene, "--json", "--wait-cleanup").stdout))
    assert (prepare["id"], train["state"]) == (members_of(scene.before)[0]["id"], "succeeded")


def only_the_stage_that_failed_runs(scene: Scene) -> None:
    prepare, train = members_of(json.loads(launch(scene, "--json", "--wait-cleanup").stdout))
    assert (prepare["state"], prepare["id"]) == ("cached", members_of(scene.before)[0]["id"])
    assert scene.rrun.results(train["id"]) == job.TRAINED


def the_kept_machine_is_taken_with_its_files_and_setup(scene: Scene) -> None:
    """An hour after the format was pinned, as no machine is kept for ever."""
    offset = round(scene.pin.saved_at + 3600 - time.time())
    scene.rrun.env |= clock(f"{offset:+}")
    scene.world.account.settings.clock_offset_seconds = offset
    rerun = launch(scene)
    assert (rerun.out, files_sent(rerun), "setting up" in rerun.err) == (job.output(), 0, False)
    assert (scene.rrun.results(scene.name), scene.launched()) == (job.results(), [])
    scene.rrun.run("down", scene.name, "--wait-cleanup")
    scene.do("wait")
    scene.assert_nothing_is_left()


STORIES = {
    the_kept_machine_is_taken_with_its_files_and_setup: "kept.idle*",
    its_stages_are_cached: "pipeline.settled",
    only_the_stage_that_was_sent_anothers_env_file_runs: "pipeline.on-ec2",
    only_the_stage_that_failed_runs: "pipeline.failed",
}


@pytest.mark.parametrize("case", cases(STORIES), ids=str)
def test_launch(case: Case, ssh_host: lab.SshHost) -> None:
    case.play(ssh_host)
