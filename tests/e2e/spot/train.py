"""Trains a small network on XOR, with checkpoints. Each argument ATTEMPT:STEP makes that attempt dawdle there."""

import json
import math
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

STEPS, EVERY, HIDDEN = 3000, 500, 6


def predict(weights: list[list[float]], x: float, y: float) -> tuple[float, list[float]]:
    hidden = [math.tanh(a * x + b * y + c) for a, b, c, _ in weights]
    return math.tanh(sum(unit[3] * value for unit, value in zip(weights, hidden, strict=True))), hidden


def learn(weights: list[list[float]], momentum: list[list[float]], step: int) -> None:
    sample = random.Random(step)
    x, y = sample.choice((-1, 1)), sample.choice((-1, 1))
    output, hidden = predict(weights, x, y)
    error = (output - x * y) * (1 - output**2)
    for unit, speed, value in zip(weights, momentum, hidden, strict=True):
        inner = error * unit[3] * (1 - value**2)
        for index, gradient in enumerate((inner * x, inner * y, inner, error * value)):
            speed[index] = 0.9 * speed[index] - 0.02 * gradient
            unit[index] += speed[index]


def save(step: int, **parts: object) -> None:
    older = list(Path().glob("checkpoint-*"))
    (folder := Path(f"checkpoint-{step}")).mkdir()
    for name, part in parts.items():
        (folder / f"{name}.json").write_text(json.dumps(part))
    for each in older:
        shutil.rmtree(each)


def main() -> None:
    stopping, start = [], random.Random(0)
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    weights = [[start.uniform(-1, 1) for _ in range(4)] for _ in range(HIDDEN)]
    momentum = [[0.0] * 4 for _ in range(HIDDEN)]
    if done := max((int(folder.name.partition("-")[2]) for folder in Path().glob("checkpoint-*")), default=0):
        weights, momentum = (json.loads(Path(f"checkpoint-{done}/{n}.json").read_text()) for n in ("model", "momentum"))
    attempt = os.environ["RRUN_ATTEMPT"]
    print(f"attempt {attempt} from step {done}", flush=True)
    for step in range(done + 1, STEPS + 1):
        learn(weights, momentum, step)
        if f"{attempt}:{step}" in sys.argv:
            print(f"at step {step}", flush=True)
            while not stopping:
                time.sleep(0.1)
        if stopping or step % EVERY == 0:
            save(step, model=weights, momentum=momentum)
        if stopping:
            print(f"saved step {step}")
            return
    Path("model.json").write_text(json.dumps(weights))
    print("right:", sum(predict(weights, x, y)[0] * x * y > 0.9 for x in (-1, 1) for y in (-1, 1)))


if __name__ == "__main__":
    main()
