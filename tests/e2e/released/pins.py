"""The files of each format that has been pinned."""

import contextlib
import functools
import json
import lzma
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import lab
from e2e.released.world import World, empty_world


class Pin:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.archive, self.index_file = folder / "world.tar.xz", folder / "scenes.json"
        self.printed_file, self.surface_file = folder / "printed.json.xz", folder / "surface.json"

    def __str__(self) -> str:
        return self.folder.name

    @functools.cached_property
    def saved_at(self) -> int:
        return json.loads(self.index_file.read_text())["saved_at"]

    @functools.cached_property
    def scenes(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The runs of each scene by id, oldest first, with their `kind`, `stage` and `marks`."""
        return json.loads(self.index_file.read_text())["scenes"]

    @functools.cached_property
    def printed(self) -> dict[str, Any]:
        """What the released program printed with --json, by command."""
        return json.loads(lzma.decompress(self.printed_file.read_bytes()))

    @contextlib.contextmanager
    def opened(self, host: lab.SshHost, scenes: Container[str]) -> Iterator[World]:
        """The whole ledger with every run held, and the instances of these scenes."""
        with empty_world(host) as world:
            world.restore(self.archive, self.saved_at, scenes)
            world.hold(run for runs in self.scenes.values() for run in runs)
            yield world


PINS = [Pin(folder) for folder in sorted(Path(__file__).parent.glob("format-*"))]
