"""Which Trainer checkpoints the fine-tuning examples take for whole. The files are stand-ins in the real formats."""

import json
import os
import runpy
import zipfile
from pathlib import Path

import pytest

from e2e.harness import ROOT

TEXT, IMAGE = (ROOT / "examples" / name for name in ("text-classification", "image-classification"))
NEEDED = ("model.safetensors", "optimizer.pt", "scheduler.pt", "trainer_state.json")

whole_steps = runpy.run_path(str(TEXT / "checkpoints.py"))["whole_steps"]


def write_checkpoint(output: Path, step: int) -> Path:
    folder = output / f"checkpoint-{step}"
    folder.mkdir()
    header = json.dumps({"__metadata__": {}, "b": {"data_offsets": [4, 12]}, "a": {"data_offsets": [0, 4]}}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(12))
    for name in ("optimizer.pt", "scheduler.pt", "rng_state_1.pth"):
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("data.pkl", "state")
    (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
    return folder


@pytest.fixture
def last(tmp_path: Path) -> Path:
    write_checkpoint(tmp_path, 9)
    return write_checkpoint(tmp_path, 10)


@pytest.mark.parametrize("name", [*NEEDED, "rng_state_1.pth"])
def test_a_file_cut_at_any_byte_spoils_its_checkpoint(last: Path, name: str) -> None:
    assert whole_steps(last.parent) == {9, 10}
    for size in reversed(range((last / name).stat().st_size)):
        os.truncate(last / name, size)
        assert whole_steps(last.parent) == {9}, size


@pytest.mark.parametrize("name", NEEDED)
def test_a_missing_file_spoils_its_checkpoint(last: Path, name: str) -> None:
    (last / name).unlink()
    assert whole_steps(last.parent) == {9}


def test_the_random_state_is_optional(last: Path) -> None:
    (last / "rng_state_1.pth").unlink()
    assert whole_steps(last.parent) == {9, 10}


@pytest.mark.parametrize("name", ["checkpoint-11", "checkpoint-best"])
def test_the_folder_must_be_named_after_its_step(last: Path, name: str) -> None:
    last.rename(last.with_name(name))
    assert whole_steps(last.parent) == {9}


def test_sharded_weights_need_every_shard(last: Path) -> None:
    shards = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
    (last / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    (last / "model.safetensors").rename(last / shards["a"])
    assert whole_steps(last.parent) == {9}
    (last / shards["b"]).hardlink_to(last / shards["a"])
    assert whole_steps(last.parent) == {9, 10}


@pytest.mark.parametrize("name", ["checkpoints.py", "finetuning.py"])
def test_both_examples_have_the_same_copy(name: str) -> None:
    assert (TEXT / name).read_text() == (IMAGE / name).read_text()
