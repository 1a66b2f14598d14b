"""The `rrun` command of a wheel, and `python -m rrun`."""

import os
import signal
import sys

from rrun._errors import OWN_FAILURE, Error
from rrun._program import find_program


def main() -> None:
    """Becomes the program, so that signals, streams and the exit status are its own."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        program = find_program()
        os.execv(program, [program, *sys.argv[1:]])
    except (Error, OSError) as error:
        print(f"rrun: error: {error}", file=sys.stderr)
        sys.exit(OWN_FAILURE)


if __name__ == "__main__":
    main()
