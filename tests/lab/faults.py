"""Ready-made faults, for `account.faults.append(...)`.

`action` is a pattern such as "RunInstances", "Describe*" or "*". A fault lets `skip` matching calls pass, then strikes
`times` of them (None: all), so `skip=n` with "*" aims at the call with index n.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from lab.aws.wire import AwsError, Call
from lab.web import Reply

Proceed = Callable[[], Reply]
# A fault sees a call and a function that performs it. It answers, or returns None to let the true answer through.
Fault = Callable[[Call, Proceed], Reply | None]
When = Literal["before", "after"]


@dataclass(eq=False)
class Aimed:
    """A fault that strikes chosen calls. `hits` lists them, so that a test can tell that it struck."""

    strike: Fault
    action: str
    when: When = "before"
    times: int | None = 1
    skip: int = 0
    hits: list[Call] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, call: Call, proceed: Proceed) -> Reply | None:
        with self._lock:
            if not fnmatchcase(call.action, self.action) or len(self.hits) == self.times:
                return None
            if self.skip > 0:
                self.skip -= 1
                return None
            self.hits.append(call)
        if self.when == "after":
            proceed()
        return self.strike(call, proceed)


def error(
    action: str,
    code: str = "InternalError",
    message: str = "",
    *,
    status: int | None = None,
    when: When = "before",
    times: int | None = 1,
    skip: int = 0,
) -> Aimed:
    """Answers with an error in the service's own format, before the call takes effect or after."""
    return Aimed(lambda call, _: AwsError(code, message, status).reply(call.service), action, when, times, skip)


def throttle(action: str, *, when: When = "before", times: int | None = 1, skip: int = 0) -> Aimed:
    def strike(call: Call, _: Proceed) -> Reply:
        code = {"ec2": "RequestLimitExceeded", "sts": "Throttling"}.get(call.service, "ThrottlingException")
        return AwsError(code, "Rate exceeded").reply(call.service)

    return Aimed(strike, action, when, times, skip)


def deny(action: str, *, times: int | None = None, skip: int = 0) -> Aimed:
    """Answers as when the caller's policy lacks the action."""

    def strike(call: Call, _: Proceed) -> Reply:
        return denial(call, f"{call.service}:{call.action}").reply(call.service)

    return Aimed(strike, action, "before", times, skip)


def denial(call: Call, permission: str) -> AwsError:
    codes = {"ec2": "UnauthorizedOperation", "sts": "AccessDenied", "s3": "AccessDenied"}
    message = f"User: {call.arn} is not authorized to perform: {permission}"
    return AwsError(codes.get(call.service, "AccessDeniedException"), message)


def lose_reply(action: str, *, when: When = "after", times: int | None = 1, skip: int = 0) -> Aimed:
    """Closes the connection with no answer; by default after the call has taken effect."""
    return Aimed(lambda *_: Reply(lost=True), action, when, times, skip)


def callback(
    action: str, function: Callable[[Call], object], *, when: When = "before", times: int | None = 1, skip: int = 0
) -> Aimed:
    """Calls the function while the client waits for its answer: to kill the client, say, or to sleep."""

    def strike(call: Call, _: Proceed) -> None:
        function(call)

    return Aimed(strike, action, when, times, skip)
