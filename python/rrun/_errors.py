from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rrun._run import Run

OWN_FAILURE = 125
"""The exit status that says that rrun failed or was misused, unless the job itself chose it."""


class Error(Exception):
    """rrun failed or was misused.

    Attributes:
        message: What went wrong, in the words of the command line.
        cure: What to do about it; may be empty.
        run: The run, if it came to exist.
    """

    def __init__(self, message: str, cure: str = "", run: Run | None = None) -> None:
        super().__init__(message, cure, run)
        self.message = message
        self.cure = cure
        self.run = run

    def __str__(self) -> str:
        return f"{self.message}\n{self.cure}".strip()


class JobError(Error):
    """The job did not succeed. Only `Run.check` raises this."""
