import pytest

pytest.register_assert_rewrite("e2e.dev.support", "e2e.warm.support", "e2e.warm.tmux", "e2e.launch.helpers")

from e2e.promises.conftest import new_user  # noqa: E402
from e2e.warm.side_by_side import outcomes  # noqa: E402
from e2e.warm.tmux import tmux  # noqa: E402

__all__ = ["new_user", "outcomes", "tmux"]
