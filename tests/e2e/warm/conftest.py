from e2e.promises.conftest import other_computer
from e2e.warm.support import place
from e2e.warm.tmux import tmux

__all__ = ["other_computer", "place", "tmux"]
