"""Trains a small convolutional network on MNIST in plain PyTorch, on CPU, CUDA or Gaudi and on any number of ranks.

MNIST is by Y. LeCun, C. Cortes and C. Burges.
"""

import argparse
import hashlib
import json
import os
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from datasets import Dataset, load_dataset
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

RANK = int(os.environ.get("RANK", "0"))
WORLD_SIZE = int(os.environ.get("WORLD_SIZE", "1"))
ON_GAUDI = find_spec("habana_frameworks") is not None and os.environ.get("RRUN_ACCELERATOR", "gaudi") == "gaudi"
BACKENDS = {"cpu": "gloo", "cuda": "nccl", "hpu": "hccl"}
SIDE = 28

if ON_GAUDI:
    import habana_frameworks.torch.core as htcore
    import habana_frameworks.torch.distributed.hccl  # noqa: F401 (registers the backend)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--dataset", default="ylecun/mnist", help="a data set on the Hub, or a local folder")
    parser.add_argument("--epochs", type=int, default=5, help="passes over the training set")
    parser.add_argument("--batch-size", type=int, default=64, help="images in a step, over all ranks together")
    parser.add_argument("--learning-rate", type=float, default=1e-3, help="of Adam")
    parser.add_argument("--seed", type=int, default=0, help="of the first weights and the order of the images")
    parser.add_argument("--output", type=Path, default="output", help="folder for checkpoints and results")
    options = parser.parse_args()
    if options.batch_size < WORLD_SIZE:
        parser.error(f"--batch-size must be at least the number of ranks, {WORLD_SIZE}")
    return options


def report(line: str) -> None:
    if RANK == 0:
        print(line)


def take_device() -> torch.device:
    if ON_GAUDI:
        return torch.device("hpu")  # The runtime picks the card by LOCAL_RANK.
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def mark_step() -> None:
    """Runs the graph that Gaudi's lazy mode has gathered so far."""
    if ON_GAUDI:
        htcore.mark_step()


def bfloat16(device: torch.device) -> torch.autocast:
    before_ampere = device.type == "cuda" and torch.cuda.get_device_capability()[0] < 8
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=not before_ampere)


def tensors(split: Dataset) -> TensorDataset:
    pixels = np.stack([np.asarray(image.convert("L").resize((SIDE, SIDE))) for image in split["image"]])
    return TensorDataset(torch.from_numpy(pixels).unsqueeze(1) / 255, torch.tensor(list(split["label"])))


def network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 5 * 5, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer, batches: DataLoader, device: torch.device) -> float:
    """Returns the mean loss of this rank's batches."""
    total = torch.zeros((), device=device)
    for images, labels in batches:
        optimizer.zero_grad()
        with bfloat16(device):
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        mark_step()
        optimizer.step()
        total += loss.detach()
        mark_step()
    return float(total) / len(batches)


def accuracy(model: nn.Module, images: TensorDataset, device: torch.device) -> float:
    correct = 0
    with torch.no_grad(), bfloat16(device):
        for batch, labels in DataLoader(images, batch_size=500):
            correct += int((model(batch.to(device)).argmax(1).cpu() == labels).sum())
    return correct / len(images)


def last_whole_checkpoint(folder: Path) -> dict[str, Any] | None:
    """Rank 0 reads it for all, since nodes share no files."""
    found = [None]
    if RANK == 0:
        for path in sorted(folder.glob("checkpoint-*.pt"), reverse=True):
            if zipfile.is_zipfile(path):  # A zip file's directory is its last part.
                found[0] = torch.load(path, map_location="cpu", weights_only=True)
                report(f"resuming from {path}")
                break
            report(f"passing over {path}, which is not whole")
    if WORLD_SIZE > 1:
        dist.broadcast_object_list(found)
    return found[0]


def on_cpu(state: dict[Any, Any]) -> dict[Any, Any]:
    """A state dict that a machine without the device can load."""
    return {
        key: on_cpu(value) if isinstance(value, dict) else value.cpu() if torch.is_tensor(value) else value
        for key, value in state.items()
    }


def digests_by_rank(model: nn.Module) -> list[str]:
    """Equal digests show that the ranks trained one model, and not one each."""
    weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in model.state_dict().values())
    digest = hashlib.sha256(weights).hexdigest()
    digests = [digest] * WORLD_SIZE
    if WORLD_SIZE > 1:
        dist.all_gather_object(digests, digest)
    return digests


def main() -> None:
    options = parse_options()
    device = take_device()
    if WORLD_SIZE > 1:
        dist.init_process_group(BACKENDS[device.type])
    report(f"training on {WORLD_SIZE} x {device.type}")

    splits = load_dataset(options.dataset)
    train_set, test_set = tensors(splits["train"]), tensors(splits["test"])
    sampler = DistributedSampler(train_set, WORLD_SIZE, RANK, seed=options.seed)
    batches = DataLoader(train_set, options.batch_size // WORLD_SIZE, sampler=sampler)

    torch.manual_seed(options.seed)
    model = network().to(device)
    optimizer = torch.optim.Adam(model.parameters(), options.learning_rate)
    epochs_done = 0
    options.output.mkdir(parents=True, exist_ok=True)
    if checkpoint := last_whole_checkpoint(options.output):
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        epochs_done = checkpoint["epoch"]
    replica = DistributedDataParallel(model) if WORLD_SIZE > 1 else model

    for epoch in range(epochs_done + 1, options.epochs + 1):
        sampler.set_epoch(epoch)
        loss = train_epoch(replica, optimizer, batches, device)
        if RANK == 0:
            report(f"epoch {epoch}/{options.epochs}  loss {loss:.4f}  accuracy {accuracy(model, test_set, device):.2%}")
            state = {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(on_cpu(state), options.output / f"checkpoint-{epoch:04}.pt")
            (options.output / f"checkpoint-{epoch - 2:04}.pt").unlink(missing_ok=True)

    digests = digests_by_rank(model)
    if RANK == 0:
        torch.save(on_cpu(model.state_dict()), options.output / "model.pt")
        metrics = {"accuracy": accuracy(model, test_set, device), "weights_sha256_by_rank": digests}
        (options.output / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
        report(f"saved model.pt and metrics.json in {options.output}")
    if WORLD_SIZE > 1:
        dist.barrier()  # Or a thread of Gloo may still free a tensor while Python exits, and abort.
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
