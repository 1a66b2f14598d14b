import pytest

pytest.register_assert_rewrite("e2e.warm.support", "e2e.warm.tmux", "e2e.launch.helpers")

from e2e.promises.conftest import other_computer  # noqa: E402
from e2e.warm.support import place  # noqa: E402
from e2e.warm.tmux import tmux  # noqa: E402

__all__ = ["other_computer", "place", "tmux"]
