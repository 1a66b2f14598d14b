"""Puts a lab machine far away. Not every kernel has netem, so packets wait in a relay between two TUN devices.

TCP sees the delay, so handshakes, slow start and windows cost what they would. Bandwidth is not limited, and nothing
is lost. Run as a program, this is the relay.
"""

import contextlib
import fcntl
import json
import os
import select
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import lab

ROUND_TRIP_SECONDS = 0.08

# From linux/if_tun.h. With offloads a read takes up to 64 KiB of segments at once, which keeps the relay cheap.
TUNSETIFF, TUNSETOFFLOAD = 0x400454CA, 0x400454D0
IFF_TUN, IFF_NO_PI, IFF_VNET_HDR = 0x1, 0x1000, 0x4000
TUN_F_CSUM, TUN_F_TSO4 = 0x1, 0x2


def _ip(*words: str, namespace: str | None = None) -> str:
    enter = ["nsenter", f"--net={namespace}"] if namespace else []
    return subprocess.check_output([*enter, "ip", *words], text=True)


def _open_tunnel(name: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI | IFF_VNET_HDR))
    fcntl.ioctl(descriptor, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4)
    return descriptor


@contextlib.contextmanager
def far_away(host: "lab.Host", address: str) -> Iterator[None]:
    """Routes all packets between this computer and the machine through the relay, those of open connections too."""
    (route,) = json.loads(_ip("-json", "route", "get", address))
    caller, namespace = route["prefsrc"], host.port.namespace
    here, there = f"to-{host.name}", f"from-{host.name}"
    ends = (_open_tunnel(here), _open_tunnel(there))
    relay = subprocess.Popen([sys.executable, "-I", __file__, *map(str, ends)], pass_fds=ends)
    try:
        _ip("link", "set", there, "netns", namespace)
        _ip("link", "set", there, "up", "txqueuelen", "10000", namespace=namespace)
        _ip("link", "set", here, "up", "txqueuelen", "10000")
        _ip("route", "replace", caller, "dev", there, "src", address, namespace=namespace)
        _ip("route", "replace", address, "dev", here, "src", caller)
        yield
    finally:
        _ip("route", "replace", address, "dev", route["dev"], "src", caller)
        relay.kill()
        relay.wait()
        for end in ends:
            os.close(end)  # The device goes, and its routes with it.


def _relay(one: int, other: int) -> None:
    opposite = {one: other, other: one}
    under_way: deque[tuple[float, int, bytes]] = deque()
    while True:
        patience = max(0, under_way[0][0] - time.monotonic()) if under_way else None
        for end in select.select([one, other], [], [], patience)[0]:
            under_way.append((time.monotonic() + ROUND_TRIP_SECONDS / 2, opposite[end], os.read(end, 1 << 17)))
        while under_way and under_way[0][0] <= time.monotonic():
            _, end, packet = under_way.popleft()
            with contextlib.suppress(OSError):  # The far end is not up yet.
                os.write(end, packet)


if __name__ == "__main__":
    _relay(*map(int, sys.argv[1:]))
