"""What a pinned ledger holds. A scene is named KIND.MOMENT, and has a project folder of its own."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from e2e.crash.moments import Moment
from e2e.promises.support import gate, open_gate, until
from e2e.released import job
from e2e.released.records import STAGES, Record
from e2e.released.takes import Take
from e2e.released.world import BUCKET, HOST_ALIAS, ON_HOST, PROFILE
from e2e.spot.support import LINGER, NOTICE_SECONDS, vanish
from lab.machine import BY_USER

LOCAL = {"command": job.command(), "secret": ["FAILING"]}
SSH = LOCAL | {"on": f"ssh://{HOST_ALIAS}", "remote_dir": f"/{ON_HOST}"}
EC2 = LOCAL | {"on": "m6i.large", "image": "none"}
SPOT = EC2 | {"spot": True, "max_time": "none"}  # or whether it is relaunched would depend on the fixture's age
STORE = EC2 | {"store": f"s3://{BUCKET}/runs", "instance_profile": PROFILE}
DEV = EC2 | {"setup": "echo installed >by-setup"}
START_DEV = ("dev", "--detach", "--idle-timeout", "1m")
TRIALS = {"command": job.command("{n}"), "matrix": {"n": [1, 2, 3]}}
SWEEP = EC2 | TRIALS | {"hold": "1m", "region": "us-east-1", "disk": "20G", "tag": {"team": "vision"}}
PREPARE = {"name": "prepare", "command": job.command(1)}
TRAIN = {"name": "train", "command": f"cp 'out/a model' handed-over; {job.command(2)}"}
PIPELINE = {"secret": ["FAILING"], "stages": [PREPARE, TRAIN]}
KEPT_FOR_LONG = {"keep": "3000d", "max_time": "none", "setup": "echo setting up; echo installed >by-setup"}
RESUMING = f"if [ $RRUN_ATTEMPT = 1 ]; then echo saved >checkpoint; {LINGER}; fi; cat checkpoint; {job.command()}"
IN_TWO_PARTS = f"{job.command()}; {gate('part-two')}; echo later | tee later"
LAUNCH = ("launch", "--wait-cleanup")


@dataclass(frozen=True)
class Scene:
    name: str
    settings: dict[str, object]
    play: Callable[[Take], object]
    is_noticed: bool = False  # a command looks at it once its instance has powered off


def at(stage: str, choose: Callable[[list[Record]], list[Record]] = list) -> Moment:
    """The stage of those of the chosen runs that are furthest behind."""
    return lambda runs: min((run["stage"] for run in choose(runs)), key=STAGES.index, default=None) == stage


def nth(kind: str, number: int) -> Callable[[list[Record]], list[Record]]:
    return lambda runs: [run for run in runs if run["kind"] == kind][number - 1 : number]


def cut_at(stage: str, choose: Callable[[list[Record]], list[Record]] = list, *words: str) -> Callable[[Take], None]:
    """A job that is `starting` has really started, so that there are results to come back."""
    return lambda take: take.cut(at(stage, choose), *(words or LAUNCH), late=stage == "starting")


def to_the_end(take: Take, status: int = 0, failing: str = "none") -> None:
    take.rrun.run(*LAUNCH, status=status, env=take.rrun.env | {"FAILING": failing})


def single_runs() -> Iterator[Scene]:
    for stage in STAGES:
        kinds = {"local": LOCAL, "ssh": SSH, "ec2": EC2, "spot": SPOT, "nodes": EC2 | {"nodes": 2}, "store": STORE}
        yield from (Scene(f"{kind}.{stage}", settings, cut_at(stage)) for kind, settings in kinds.items())
        # The tag keeps other scenes from taking the machine.
        kept = EC2 | {"keep": "20s", "tag": {"kept": stage}}
        yield Scene(f"kept.{stage}", kept, cut_at(stage, list, "launch"))
    yield Scene("container.running", SSH | {"image": "busybox"}, cut_at("running"))
    yield Scene("ec2.parked", EC2, cut_at("running"), is_noticed=True)
    yield Scene("store.only-there", STORE, cut_at("running"), is_noticed=True)
    yield Scene("ec2.booting", EC2, lambda take: take.cut(has_instance, *LAUNCH))
    yield Scene("ec2.half-fetched", EC2 | {"command": IN_TWO_PARTS}, fetch_the_first_part)
    yield Scene("spot.taken", SPOT | {"command": RESUMING}, reclaim(lambda runs: runs[0]["machine_was_taken"]))
    yield Scene("spot.relaunched", SPOT | {"command": RESUMING}, reclaim(at("settled")))
    yield Scene("kept.idle", EC2 | KEPT_FOR_LONG | {"tag": {"kept": "idle"}}, hand_on)
    yield Scene("kept.idle-on-ssh", SSH | KEPT_FOR_LONG | {"remote_dir": f"/{ON_HOST}/kept"}, hand_on)


def has_instance(runs: list[Record]) -> bool:
    return any(run["machine"]["instance"]["state"] == "running" for run in runs)


def fetch_the_first_part(take: Take) -> None:
    take.rrun.detach()
    take.rrun.wait_for_output(job.output())
    until(lambda: take.rrun.run("fetch", "last") and take.rrun.results() == job.results(), "the first part")
    take.kill_client()
    open_gate(take.world.instances(take.scene)[0].host, "part-two")


def reclaim(when: Moment) -> Callable[[Take], None]:
    def give_notice(take: Take) -> None:
        until(take.runs, "the launch")
        take.rrun.wait_for_output("begun")
        take.world.instances(take.scene)[0].reclaim(NOTICE_SECONDS)

    return lambda take: take.cut(when, *LAUNCH, meanwhile=lambda: give_notice(take))


def hand_on(take: Take) -> None:
    take.rrun.run("launch")
    take.rrun.run("launch")
    until(lambda: take.runs()[0]["stage"] == "settled", "the first run to let go")


def endings() -> Iterator[Scene]:
    lingering = {"command": f"{job.command()}; {LINGER}"}
    out_of_memory = {"command": f"{job.command()}; echo 'torch.OutOfMemoryError: CUDA out of memory' >&2; exit 3"}
    yield Scene("ending.failed", LOCAL | out_of_memory, lambda take: to_the_end(take, 3))
    yield Scene("ending.limit", LOCAL | lingering | {"max_time": "2s"}, lambda take: to_the_end(take, 124))
    yield Scene("ending.cancelled", LOCAL | lingering, cancel)
    yield Scene("ending.lost", EC2 | lingering, terminate)
    yield Scene("ec2.sampled", EC2 | {"on": "g5.xlarge", "command": f"{job.command()}; sleep 4"}, to_the_end)


def cancel(take: Take) -> None:
    take.rrun.wait_for_output("begun", take.rrun.detach())
    take.rrun.run("cancel", "last", "--wait-cleanup")


def terminate(take: Take) -> None:
    take.rrun.wait_for_output("begun", take.rrun.detach())
    vanish(take.rrun, take.world.instances(take.scene)[0], BY_USER)
    take.rrun.run("wait", "last", "--wait-cleanup", status=125)


def sweeps() -> Iterator[Scene]:
    """While the second trial is under way, the first is done and the third is pending."""
    for kind, settings in {"sweep": SWEEP, "local-sweep": LOCAL | TRIALS}.items():
        yield from (Scene(f"{kind}.trial-{stage}", settings, cut_at(stage, nth("run", 2))) for stage in STAGES[:-1])
        for stage in ("running", "released", "settled"):  # A series has no others.
            yield Scene(f"{kind}.{stage}", settings, cut_at(stage, nth("sweep", 1)))
        yield Scene(f"{kind}.failed", settings, lambda take: to_the_end(take, 3, failing="2"))
    for stage in STAGES[:-1]:
        yield Scene(f"sweep.holder-{stage}", SWEEP, cut_at(stage, nth("holder", 1)))
    yield Scene("sweep.parked", SWEEP, cut_at("running", nth("run", 2)), is_noticed=True)


def pipelines() -> Iterator[Scene]:
    """A first launch has failed in `train`, so `prepare` is cached in the second."""

    def second_launch(take: Take, play: Callable[[Take], None]) -> None:
        to_the_end(take, 3, failing="2")
        play(take)

    plays = {f"stage-{stage}": cut_at(stage, nth("run", 3)) for stage in STAGES[:-1]}
    plays |= {stage: cut_at(stage, nth("pipeline", 2)) for stage in ("running", "released", "settled")}
    for moment, play in plays.items():
        yield Scene(f"pipeline.{moment}", PIPELINE, functools.partial(second_launch, play=play))
    yield Scene("pipeline.failed", PIPELINE, lambda take: to_the_end(take, 3, failing="2"))
    # The more of its settings are given, the more of what a stage's fingerprint is made of is pinned.
    stages = [
        PREPARE | {"setup": "true", "env": {"A": "1"}, "env_file": "settings", "exclude": ["*.tmp"], "grace": "5s"},
        TRAIN | {"on": "m6i.large", "image": "none", "disk": "20G", "input": {"set": "data"}, "max_cost": 5},
    ]
    yield Scene("pipeline.on-ec2", PIPELINE | {"stages": stages}, with_env_file)


def with_env_file(take: Take) -> None:
    take.rrun.write("settings", "B=2\n")
    to_the_end(take)


def dev_machines() -> Iterator[Scene]:
    yield from (Scene(f"dev.{stage}", DEV, cut_at(stage, list, *START_DEV)) for stage in ("preparing", "starting"))
    yield Scene("dev.running", DEV, die_before_syncing)
    yield Scene("dev.parked", DEV, park)
    yield Scene(
        "dev.ended", DEV | {"setup": "exit 3"}, cut_at("ended", list, *START_DEV)
    )  # No other comes to that stage.
    for stage in ("collected", "released", "settled"):
        yield Scene(f"dev.{stage}", DEV, functools.partial(cancel_dev, stage=stage))


def work_there(take: Take, *options: str) -> None:
    take.rrun.run(*START_DEV, *options)
    take.rrun.run("exec", "last", "--", "sh", "-c", job.command())


def die_before_syncing(take: Take) -> None:
    take.rrun.run(*START_DEV)
    take.kill_client()
    script = f"cd /home/ubuntu/work && runuser -u ubuntu -- {job.command()}"
    assert take.world.instances(take.scene)[0].host.shell(script).returncode == 0


def park(take: Take) -> None:
    work_there(take, "--idle-timeout", "10s")
    until(lambda: take.runs()[0]["life"]["parked"], "the machine to park")


def cancel_dev(take: Take, stage: str) -> None:
    work_there(take)
    take.kill_client()  # so that the supervisor is one whose commits are watched
    take.cut(at(stage), "cancel", "last", "--wait-cleanup")


SCENES = [*sweeps(), *dev_machines(), *pipelines(), *single_runs(), *endings()]
