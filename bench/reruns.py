"""A rerun in a container on a warm machine, after one file has changed."""

import contextlib
import itertools
import shutil
import time
from collections.abc import Callable

import lab
from bench.distance import ROUND_TRIP_SECONDS, far_away
from bench.rig import IMAGE, Rig, computer, launch, scratch_folder, warmed_up
from bench.table import Row, against_the_best
from bench.timing import Time, in_turns, pipeline, timed

PEER = "rsync, then ssh docker run"
RSYNC_AND_RUN = """
rsync -a --delete "$1/" "$2:rerun"
ssh "$2" docker run --rm --net=host -v '$PWD/rerun:/work' -w /work "$3" cat edited
"""
PAUSE_SECONDS = 1  # in which a person would edit; what the last contender left to the background ends meanwhile


def near(rig: Rig) -> list[Row]:
    return measure(rig, f"Rerun, {rig.source_files:,} files with one changed", 0.5, is_far=False)


def far(rig: Rig) -> list[Row]:
    return measure(rig, "80 ms away: the rerun", 1, is_far=True)


def measure(rig: Rig, work: str, most: float, *, is_far: bool) -> list[Row]:
    with contextlib.ExitStack() as stack:
        account = warmed_up(stack.enter_context(lab.account()))
        rrun = stack.enter_context(computer(account))
        edits = itertools.count()

        def contender(run: Callable[..., float]) -> Callable[[], Time]:
            folder = shutil.copytree(rig.source, stack.enter_context(scratch_folder()) / "project")

            def edit_and_run() -> Time:
                time.sleep(PAUSE_SECONDS)
                (folder / "edited").write_text(text := f"edit {next(edits)}\n")
                return Time(run(folder, text))

            return edit_and_run

        def ours(*on: str) -> Callable[[], Time]:
            options = (*on, "--image", IMAGE, "--keep", "10m")
            return contender(
                lambda folder, text: launch(rrun, *options, "--source", folder, "--", "cat", "edited", expect=text)
            )

        contenders = {
            "on an instance": ours("--on", "t3.micro"),
            "on an SSH host": ours(*rig.on_host),
            PEER: contender(lambda folder, text: timed(pipeline(RSYNC_AND_RUN, folder, rig.host.alias, IMAGE), text)),
        }
        in_turns(contenders, 1)
        if is_far:
            stack.enter_context(far_away(rig.host.host, rig.host.address))
            stack.enter_context(far_away(account.machines[0].host, account.machines[0].address))
            account.faults.append(lab.faults.callback("*", lambda _: time.sleep(ROUND_TRIP_SECONDS), times=None))
        times = in_turns(contenders, rig.repeats)
        if len(account.machines) != 1:
            raise RuntimeError("a rerun did not take the kept instance")
        for run in rrun.json("ls")[-2:]:
            rrun.run("down", run["id"])
    peers = {PEER: times.pop(PEER)}
    return [against_the_best(f"{work}, {where}", took, peers, most) for where, took in times.items()]
