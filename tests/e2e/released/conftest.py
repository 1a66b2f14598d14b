"""Plays a file's stories side by side, on one unpacked copy of each format. See stories.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("e2e.released.stories")

import lab  # noqa: E402
from e2e.released.stories import Outcomes, Scene  # noqa: E402

AT_ONCE = 8


@pytest.fixture(scope="module")
def outcomes(request: pytest.FixtureRequest, ssh_host: lab.SshHost) -> Outcomes:
    chosen = [item for item in request.session.items if item.path == request.path and "case" in item.fixturenames]
    cases, played = [item.callspec.params["case"] for item in chosen], {}
    for pin in dict.fromkeys(case.pin for case in cases):
        own = [case for case in cases if case.pin is pin]
        with pin.opened(ssh_host, {case.scene for case in own}) as world, ThreadPoolExecutor(AT_ONCE) as pool:
            for case in own:
                played[case] = pool.submit(Scene(world, pin, case.scene).play, case.story)
    return played
