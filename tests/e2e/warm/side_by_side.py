"""Runs tests that mostly wait for deadlines all at once.

A story is a function of a computer and an account. One test of the file is parametrized by `story`, and gets each
story's result or failure from `outcomes[story].result()`.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import lab
from e2e.harness import Rrun

Story = Callable[[Rrun, lab.Account], None]
Outcomes = dict[Story, Future[None]]


@pytest.fixture(scope="module")
def outcomes(request: pytest.FixtureRequest, new_user: Callable[[], tuple[Rrun, lab.Account]]) -> Iterator[Outcomes]:
    chosen = [item for item in request.session.items if item.path == request.path and "story" in item.fixturenames]
    stories = [item.callspec.params["story"] for item in chosen]
    with ThreadPoolExecutor(len(stories)) as pool:
        yield {story: pool.submit(story, *new_user()) for story in stories}
