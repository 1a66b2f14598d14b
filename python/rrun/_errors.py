from __future__ import annotations

from typing import Any

OWN_FAILURE = 125
"""The exit status that says that rrun failed or was misused, unless the job itself chose it."""


class Error(Exception):
    """rrun failed or was misused.

    Attributes:
        message: What went wrong, in the words of the command line.
        cure: What to do about it; may be empty.
        run: The `Run`, if it came to exist.
    """

    def __init__(self, message: str, cure: str = "", run: Any = None) -> None:  # noqa: ANN401
        super().__init__(message, cure, run)
        self.message = message
        self.cure = cure
        self.run = run

    def __str__(self) -> str:
        return f"{self.message}\n{self.cure}".strip()
