"""Jobs for two ranks under Open MPI, and what they must leave."""

import lab
from e2e.harness import Result, Rrun
from e2e.nodes.support import ODD_ARGUMENTS, ODD_VALUE
from e2e.promises.support import sh

SECRET = "hf_only-for-the-ranks"
SUMS = ["rank 0 of 2: sum 3", "rank 1 of 2: sum 3"]
PLACE = "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $RRUN_NODE_RANK"
REPORT = (
    *sh(f'printf "%s\\0" "{PLACE}" "$MASTER_ADDR:$MASTER_PORT" "$TOKEN" "$NOTE" "$FROM_SETUP" "$@" >rank-$RANK'),
    *("sh", *ODD_ARGUMENTS),
)
# Left alone, mpirun kills its ranks about a second after it is told to stop.
SLOW_TO_SAVE = sh(
    "trap 'trap \"\" TERM; sleep 5; echo saved >rank-$RANK; exit' TERM; echo begun; while :; do sleep 0.2 & wait; done"
)


def with_secret_and_variable(rrun: Rrun) -> tuple[str, ...]:
    rrun.env["TOKEN"] = SECRET
    return ("--secret", "TOKEN", "--env", f"NOTE={ODD_VALUE}", "--setup", "export FROM_SETUP=inherited")


def check_reports(rrun: Rrun, result: Result, hosts: list[lab.Host], places: dict[str, str]) -> str:
    """Checks what REPORT left, and returns the master's address, on which all ranks agree."""
    reports = {name: content.decode().split("\0")[:-1] for name, content in rrun.results().items()}
    master = reports["rank-0"][1]
    assert reports == {
        name: [place, master, SECRET, ODD_VALUE, "inherited", *ODD_ARGUMENTS] for name, place in places.items()
    }
    assert SECRET not in result.out + result.err + str([host.docker_calls() for host in hosts])
    address, _, port = master.rpartition(":")
    assert address
    assert 1024 <= int(port) <= 65535
    return address
