"""Tells whole Trainer checkpoints from torn ones. Trainer itself goes by the folder's name alone."""

import json
import zipfile
from pathlib import Path


def whole_steps(output: Path) -> set[int]:
    """The steps of which `output` holds a whole checkpoint."""
    folders = {folder: folder.name.removeprefix("checkpoint-") for folder in output.glob("checkpoint-*")}
    return {int(step) for folder, step in folders.items() if step.isdecimal() and _is_whole(folder, int(step))}


def _is_whole(folder: Path, step: int) -> bool:
    """trainer_state.json is written last, but a copy may have come in any order, so each file is checked."""
    try:
        # Without the optimizer's files Trainer would start a fresh one and say nothing.
        files = [*_weights(folder), folder / "optimizer.pt", folder / "scheduler.pt", *folder.glob("rng_state*.pth")]
        state = json.loads((folder / "trainer_state.json").read_bytes())
        return state["global_step"] == step and all(map(_has_its_end, files))
    except (OSError, ValueError, KeyError):
        return False


def _weights(folder: Path) -> list[Path]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).exists():
            return [folder / name]
    index = json.loads((folder / "model.safetensors.index.json").read_bytes())
    return [folder / shard for shard in set(index["weight_map"].values())]


def _has_its_end(path: Path) -> bool:
    if path.suffix != ".safetensors":
        return zipfile.is_zipfile(path)  # torch.save writes a zip file, whose directory is its last part.
    size = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(header_size, size)))
    data_size: int = max(tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__")
    return size == 8 + header_size + data_size
