"""Work goes on from what a release left: `retry`, cached stages, dev machines, `fetch` and the store."""

import pytest

import lab
from e2e.promises.support import files_in
from e2e.released import job
from e2e.released.stories import Case, Scene, cases, members_of, trials
from e2e.released.world import BUCKET


def retry_runs_only_the_failed_trial_on_one_instance(scene: Scene) -> None:
    before = members_of(scene.before)
    assert ([trial["state"] for trial in before], scene.results()) == (
        ["succeeded", "failed", "succeeded"],
        trials(1, 3),
    )
    scene.edit_the_folder()
    scene.do("retry")
    assert [now["id"] == then["id"] for now, then in zip(scene.members(), before, strict=True)] == [True, False, True]
    assert (scene.results(), len(scene.launched())) == (trials(1, 2, 3), scene.kind == "sweep")
    scene.assert_nothing_is_left()


def retry_runs_only_the_failed_stage(scene: Scene) -> None:
    scene.edit_the_folder()
    scene.do("retry")
    prepare, train = scene.members()
    assert (prepare["id"], train["state"]) == (members_of(scene.before)[0]["id"], "succeeded")
    found = scene.rrun.results(train["id"])
    assert {path: found[path] for path in found if not path.startswith(".rrun-aside/")} == job.TRAINED
    of_the_failed_try = f".rrun-aside/{members_of(scene.before)[1]['id']}/replaced/handed-over"
    assert found[of_the_failed_try] == job.TRAINED["handed-over"]


def fetch_collects_and_ends_the_machine(scene: Scene) -> None:
    scene.do("fetch")
    assert (scene.results(), scene.launched(), scene.after["state"]) == (scene.right_results(), [], "succeeded")
    scene.assert_nothing_is_left()


def fetch_puts_results_where_it_is_told(scene: Scene) -> None:
    scene.do("fetch", "--results", "elsewhere")
    assert (files_in(scene.rrun.project / "elsewhere"), scene.results()) == (job.results(), {})


def fetch_collects_a_sweeps_trials_and_starts_no_other(scene: Scene) -> None:
    scene.do("fetch")
    assert [trial["state"] for trial in scene.members()] == ["succeeded", "succeeded", "pending"]
    assert (scene.results(), scene.launched()) == (trials(1, 2), [])


def the_store_is_read_and_the_instance_never_started(scene: Scene) -> None:
    (machine,) = scene.world.instances(scene.name)
    assert scene.rrun.run("logs", scene.id).out == job.output()
    scene.do("fetch")
    assert (scene.results(), machine.host.boots) == (job.results(), 0)
    scene.assert_nothing_is_left()


def a_computer_without_the_ledger_reads_the_store(scene: Scene) -> None:
    scene.rrun.env["RRUN_HOME"] = str(scene.rrun.project / "other-state")
    store = ("--store", f"s3://{BUCKET}/runs")
    scene.do("fetch", *store, "--results", "from-the-store")
    assert files_in(scene.rrun.project / "from-the-store") == job.results()
    assert (scene.rrun.run("logs", scene.id).out, scene.after["state"]) == (job.output(), "succeeded")


def a_computer_without_the_ledger_fetches_by_the_tags(scene: Scene) -> None:
    scene.rrun.env["RRUN_HOME"] = str(scene.rrun.project / "other-state")
    scene.do("fetch", "--results", "by-the-tags")
    assert files_in(scene.rrun.project / "by-the-tags") == job.results()
    assert scene.rrun.run("logs", scene.id).out == job.output()


def a_dev_machine_resumes_and_both_sides_changes_arrive(scene: Scene) -> None:
    sent = files_in(scene.rrun.project) | {"data": b"edited since\n"}
    scene.edit_the_folder()
    assert scene.rrun.run("dev", "--detach", "--idle-timeout", "10m").out.strip() == scene.id
    scene.rrun.run("fetch", scene.id)
    assert scene.rrun.run("exec", scene.id, "--", "cat", "data", "by-setup").out == "edited since\ninstalled\n"
    scene.do("cancel")
    assert (files_in(scene.rrun.project), scene.launched()) == (sent | job.results(), [])
    scene.assert_nothing_is_left()


def a_dev_machine_that_was_not_launched_yet_comes_up(scene: Scene) -> None:
    assert scene.rrun.run("dev", "--detach").out.strip() == scene.id
    assert scene.rrun.run("exec", scene.id, "--", "cat", "data", "by-setup").out == "as launched\ninstalled\n"
    scene.do("cancel")
    assert len(scene.launched()) == 1
    scene.assert_nothing_is_left()


STORIES = {
    retry_runs_only_the_failed_trial_on_one_instance: "*sweep.failed",
    a_dev_machine_resumes_and_both_sides_changes_arrive: "dev.parked dev.running",
    a_dev_machine_that_was_not_launched_yet_comes_up: "dev.preparing",
    the_store_is_read_and_the_instance_never_started: "store.only-there",
    a_computer_without_the_ledger_reads_the_store: "store.settled",
    a_computer_without_the_ledger_fetches_by_the_tags: "ec2.running",
    fetch_collects_a_sweeps_trials_and_starts_no_other: "sweep.parked local-sweep.trial-running",
    fetch_collects_and_ends_the_machine: "ec2.parked nodes.running ssh.running local.running ec2.collected",
    fetch_puts_results_where_it_is_told: "ec2.ended ssh.ended",
    retry_runs_only_the_failed_stage: "pipeline.failed",
}


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(STORIES), ids=str)
def test_going_on(case: Case, ssh_host: lab.SshHost) -> None:
    case.play(ssh_host)
