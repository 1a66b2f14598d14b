"""A rerun in a container on a warm machine, after one file has changed."""

import contextlib
import itertools
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import lab
from bench.rig import IMAGE, Rig, computer, launch, scratch_folder, warmed_up
from bench.table import Row, against_the_best
from bench.timing import Time, in_turns, pipeline, timed
from e2e.project.support import write_config
from lab.distance import ROUND_TRIP_SECONDS, far_away
from lab.index import Index

PEER = "rsync, then ssh docker run"
RSYNC_AND_RUN = """
rsync -a --delete "$1/" "$2:rerun"
ssh "$2" docker run --rm --net=host -v '$PWD/rerun:/work' -w /work "$3" cat edited
"""
PACKAGES = 100
PAUSE_SECONDS = 1  # in which a person would edit; what the last contender left to the background ends meanwhile


def near(rig: Rig) -> list[Row]:
    return measure(rig, f"Rerun, {rig.source_files:,} files with one changed", is_far=False)


def far(rig: Rig) -> list[Row]:
    return measure(rig, "80 ms away: the rerun", is_far=True)


def measure(rig: Rig, work: str, *, is_far: bool) -> list[Row]:
    with contextlib.ExitStack() as stack:
        account = warmed_up(stack.enter_context(lab.account()))
        index = stack.enter_context(Index())
        packages = [f"package-{number}" for number in range(PACKAGES)]
        for name in packages:
            index.add(name, "1.0")
        edits = itertools.count()

        def contender(run: Callable[[Path, str], float]) -> Callable[[], Time]:
            folder = shutil.copytree(rig.source, stack.enter_context(scratch_folder()) / "project")
            (folder / "requirements.txt").write_text("\n".join(packages))

            def edit_and_run() -> Time:
                (folder / "edited").write_text(text := f"edit {next(edits)}\n")
                time.sleep(PAUSE_SECONDS)
                return Time(run(folder, text))

            return edit_and_run

        def ours(*options: str, image: str = IMAGE) -> Callable[[], Time]:
            rrun = stack.enter_context(computer(account))  # one each, or it would take the machine that another keeps
            stack.callback(rrun.run, "down", "last")
            write_config(rrun, json.dumps({"defaults": {"env": index.env}}))
            words = (*options, "--image", image, "--", "cat", "edited")
            return contender(lambda folder, text: launch(rrun, "--source", folder, *words, expect=text))

        kept = (*rig.on_host, "--keep", "10m")
        contenders = {
            "on an SSH host": ours(*rig.on_host),
            "with --keep": ours(*kept),
            f"with --keep, --deps and {PACKAGES} packages": ours(*kept, "--deps", "auto", image="lab/python"),
            "with --keep, on an instance": ours("--on", "t3.micro", "--keep", "10m"),
            PEER: contender(lambda folder, text: timed(pipeline(RSYNC_AND_RUN, folder, rig.host.alias, IMAGE), text)),
        }
        in_turns(contenders, 1)
        with contextlib.ExitStack() as distance:
            if is_far:
                distance.enter_context(far_away(rig.host.host, rig.host.address))
                distance.enter_context(far_away(account.machines[0].host, account.machines[0].address))
                account.faults.append(lab.faults.callback("*", lambda _: time.sleep(ROUND_TRIP_SECONDS), times=None))
            times = in_turns(contenders, rig.repeats)
        if len(account.machines) != 1:
            raise RuntimeError("a rerun did not take the kept instance")
    peers = {PEER: times.pop(PEER)}
    return [
        against_the_best(f"{work}, {how}", took, peers, 1 if is_far else 0.2 if "--keep" in how else 0.8)
        for how, took in times.items()
    ]
