"""`attach` sees every pinned run to its end, from whatever stage, and pays for no more instances than it must."""

from pathlib import Path

import pytest

import lab
from e2e.promises.support import files_in, until
from e2e.released import job
from e2e.released.stories import Case, Scene, cases, members_of


def a_sweep_runs_what_is_pending_on_one_instance_and_repeats_nothing(scene: Scene) -> None:
    scene.edit_the_folder()
    scene.do("attach")
    before, after = members_of(scene.before), scene.members()
    assert [trial["state"] for trial in after] == ["succeeded"] * 3
    assert [files_in(Path(trial["results"])) for trial in after] == [job.results(n) for n in (1, 2, 3)]
    assert scene.rrun.run("logs", scene.id).out == "".join(job.output(n) for n in (1, 2, 3))
    begun = [trial for trial in before if trial["id"] and scene.runs[trial["id"]]["stage"] != "preparing"]
    assert [trial["id"] for trial in after[: len(begun)]] == [trial["id"] for trial in begun]
    assert len(scene.launched()) == (scene.kind == "sweep" and len(begun) < 3)
    scene.assert_nothing_is_left()


def a_pipeline_ends_with_its_first_stage_cached(scene: Scene) -> None:
    scene.do("attach")
    prepare, train = scene.members()
    assert (prepare["state"], prepare["id"], train["state"]) == ("cached", list(scene.runs)[1], "succeeded")
    assert [files_in(Path(stage["results"])) for stage in (prepare, train)] == [job.results(1), job.TRAINED]
    assert members_of(scene.before)[1]["id"] in (None, train["id"])
    scene.assert_nothing_is_left()


def a_spot_run_whose_instance_is_gone_is_relaunched(scene: Scene) -> None:
    scene.edit_the_folder()
    assert scene.do("attach").out.endswith(job.output())
    assert (scene.results(), scene.after["attempts"]) == (job.results(), 2)
    assert [machine.launch.spot for machine in scene.launched()] == [True]
    scene.assert_nothing_is_left()


def the_second_attempt_finds_the_checkpoint_of_the_first(scene: Scene) -> None:
    scene.edit_the_folder()
    assert scene.do("attach").out == f"begun\nsaved\n{job.output()}"
    assert (scene.results(), scene.after["attempts"]) == (job.results() | {"checkpoint": b"saved\n"}, 2)
    assert len(scene.launched()) == (scene.moment == "taken")
    scene.assert_nothing_is_left()


def output_and_results_go_on_from_what_is_here(scene: Scene) -> None:
    assert scene.do("attach").out == f"{job.output()}later\n"
    assert (scene.results(), scene.launched()) == (job.results() | {"later": b"later\n"}, [])
    scene.assert_nothing_is_left()


def a_run_whose_instance_ended_before_its_job_began_has_failed(scene: Scene) -> None:
    assert "before the job had started" in scene.do("attach", status=125).err
    assert (scene.after["state"], scene.launched()) == ("failed", [])
    scene.assert_nothing_is_left()


def an_ending_stays_what_it_was(scene: Scene) -> None:
    status = {"failed": 3, "limit": 124, "cancelled": 130, "lost": 125}[scene.moment]
    assert scene.do("attach", status=status).out.startswith(job.output())
    assert (scene.after["state"], scene.results()) == (scene.moment, {} if scene.moment == "lost" else job.results())


def a_run_that_is_to_keep_its_machine_does(scene: Scene) -> None:
    scene.edit_the_folder()
    attached = scene.do("attach")
    assert (attached.out, scene.results(), len(scene.launched())) == (job.output(), job.results(), 1)
    assert "Keeping the machine for 20" in attached.err


def a_run_that_has_ended_into_its_store_delivers_from_it(scene: Scene) -> None:
    until(lambda: scene.rrun.show(scene.id)["state"] == "succeeded", "the store to be read")
    a_run_delivers_its_output_and_results(scene)
    assert sum(machine.host.boots for machine in scene.world.instances(scene.name)) == 0


def both_nodes_deliver(scene: Scene) -> None:
    scene.edit_the_folder()
    assert scene.do("attach").out.count(job.output()) == 2
    assert scene.results() == scene.right_results()
    assert len(scene.launched()) == 2 * (scene.moment == "preparing")
    scene.assert_nothing_is_left()


def a_run_delivers_its_output_and_results(scene: Scene) -> None:
    scene.edit_the_folder()
    attached = scene.do("attach")
    assert (attached.out, attached.err.count("a warning\n")) == (job.output(), 1)
    assert (scene.results(), scene.after["state"]) == (job.results(), "succeeded")
    assert len(scene.launched()) == (scene.moment == "preparing" and scene.before["instance"] is not None)
    scene.assert_nothing_is_left()


STORIES = {
    a_sweep_runs_what_is_pending_on_one_instance_and_repeats_nothing: (
        "*sweep.trial-* sweep.holder-* *sweep.running *sweep.released *sweep.settled sweep.parked"
    ),
    a_pipeline_ends_with_its_first_stage_cached: "pipeline.stage-* pipeline.running pipeline.released pipeline.settled",
    a_spot_run_whose_instance_is_gone_is_relaunched: "spot.starting spot.running spot.ended",
    the_second_attempt_finds_the_checkpoint_of_the_first: "spot.taken spot.relaunched",
    output_and_results_go_on_from_what_is_here: "ec2.half-fetched",
    a_run_whose_instance_ended_before_its_job_began_has_failed: "ec2.booting",
    an_ending_stays_what_it_was: "ending.*",
    a_run_that_is_to_keep_its_machine_does: "kept.preparing",
    a_run_that_has_ended_into_its_store_delivers_from_it: "store.starting store.running store.ended store.only-there",
    both_nodes_deliver: "nodes.*",
    a_run_delivers_its_output_and_results: "store.* kept.*ing kept.*ed ec2.* spot.* ssh.* container.* local.*",
}


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(STORIES), ids=str)
def test_attach(case: Case, ssh_host: lab.SshHost) -> None:
    case.play(ssh_host)
