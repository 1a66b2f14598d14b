"""`cancel` ends a pinned run, brings back what there is, and launches nothing."""

import pytest

import lab
from e2e.promises.support import files_in
from e2e.released import job
from e2e.released.stories import Case, Scene, cases, trials


def cancel(scene: Scene) -> str:
    scene.do("cancel")
    assert scene.launched() == []
    scene.assert_nothing_is_left()
    return scene.after["state"]


def a_job_that_has_not_started_never_does(scene: Scene) -> None:
    before = scene.results()
    assert (cancel(scene), scene.results(), scene.after["started_at"]) == ("cancelled", before, None)


def a_series_that_has_run_nothing_never_does(scene: Scene) -> None:
    assert (cancel(scene), scene.results()) == ("cancelled", {})
    assert {member["id"] for member in scene.members()} == {None}


def a_job_that_has_ended_meanwhile_has_succeeded(scene: Scene) -> None:
    assert (cancel(scene), scene.results()) == ("succeeded", scene.right_results())


def a_spot_run_is_not_relaunched_and_keeps_its_checkpoint(scene: Scene) -> None:
    assert (cancel(scene), scene.results()) == ("cancelled", {"checkpoint": b"saved\n"})


def a_sweep_keeps_the_trials_that_ran(scene: Scene) -> None:
    assert (cancel(scene), scene.results()) == ("cancelled", trials(1, 2))
    assert scene.members()[2]["id"] is None


def a_dev_machines_last_changes_come_back(scene: Scene) -> None:
    here = files_in(scene.rrun.project)
    assert (cancel(scene), files_in(scene.rrun.project)) == ("cancelled", here | job.results())


STORIES = {
    a_dev_machines_last_changes_come_back: "dev.running dev.parked dev.collected dev.released dev.settled",
    a_sweep_keeps_the_trials_that_ran: "*sweep.trial-running",
    a_job_that_has_ended_meanwhile_has_succeeded: "ec2.running ssh.starting local.ended",
    a_spot_run_is_not_relaunched_and_keeps_its_checkpoint: "spot.taken",
    a_job_that_has_not_started_never_does: "*.preparing",
    a_series_that_has_run_nothing_never_does: "sweep.holder-preparing *sweep.running pipeline.running",
}


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(STORIES), ids=str)
def test_cancel(case: Case, ssh_host: lab.SshHost) -> None:
    case.play(ssh_host)
