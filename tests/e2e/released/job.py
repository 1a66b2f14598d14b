"""The job of the scenes, and what is right for it. It fails if its number is that in the secret FAILING."""

SCRIPT = r"""
echo "epoch 1 of job $1"
echo "a warning" >&2
test "$1" != "$FAILING" || exit 3
mkdir -p out
{ cat data; printf '\000\377%s' "$1"; } >'out/a model'
echo "{\"step\": 1, \"loss\": 0.$1}" >metrics.jsonl
"""
FILES = {"job.sh": SCRIPT, "data": "as launched\n"}


def command(number: int | str = 1) -> str:
    return f"sh job.sh {number}"


def output(number: int = 1) -> str:
    return f"epoch 1 of job {number}\n"


def results(number: int = 1) -> dict[str, bytes]:
    return {"out/a model": b"as launched\n\0\377%d" % number, "metrics.jsonl": b'{"step": 1, "loss": 0.%d}\n' % number}


TRAINED = results(2) | {"handed-over": results(1)["out/a model"]}  # by a pipeline's second stage
