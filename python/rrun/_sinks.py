"""Places for the program's output."""

from __future__ import annotations

import codecs
import io
import sys
from typing import Callable, Literal

Sink = Callable[[bytes], object]
"""Takes a stream's bytes as they come, and then an empty chunk."""


def discard(_chunk: bytes) -> None:
    pass


class Console:
    """Writes to `sys.stdout` or `sys.stderr`, whatever that is at the moment.

    A real file gets the exact bytes. Anything else, such as a notebook's cell or a `StringIO`, gets text.
    """

    def __init__(self, name: Literal["stdout", "stderr"]) -> None:
        self._name = name
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def __call__(self, chunk: bytes) -> None:
        stream = getattr(sys, self._name)
        if isinstance(stream, io.TextIOWrapper):
            stream.flush()
            rest = chunk
            while rest:  # under `python -u` the buffer is a raw file, which may take only a part
                rest = rest[stream.buffer.write(rest) :]
            stream.buffer.flush()
        elif stream is not None and (text := self._decoder.decode(chunk, final=not chunk)):
            stream.write(text)
            stream.flush()


class Lines:
    """Hands on whole lines, each with its newline, and at the end what is left."""

    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        self._rest = b""

    def __call__(self, chunk: bytes) -> None:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            self._on_line(line + b"\n")
        if not chunk and self._rest:
            rest, self._rest = self._rest, b""
            self._on_line(rest)
