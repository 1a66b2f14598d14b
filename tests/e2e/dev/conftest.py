import pytest

pytest.register_assert_rewrite("e2e.dev.support", "e2e.warm.support", "e2e.warm.tmux", "e2e.launch.helpers")

from e2e.warm.tmux import tmux  # noqa: E402

__all__ = ["tmux"]
