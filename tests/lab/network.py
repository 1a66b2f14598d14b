"""The lab's network: one bridge, with a namespace, a firewall and a cable for each machine.

All addresses lie in 198.18.0.0/15, which is reserved for benchmarks and routed nowhere.
"""

import threading
from collections import deque
from collections.abc import Iterable
from ipaddress import IPv4Address

from lab import paths
from lab.system import once, run

BRIDGE = "lab0"
GATEWAY = "198.18.0.1"
SSM, CONNECT_ENDPOINT = "198.18.0.2", "198.18.0.3"  # where the two kinds of tunnel come from

# Replies to what the machine itself began always pass, as with a security group.
FIREWALL = """
flush ruleset
table ip lab {{
  chain input {{
    type filter hook input priority 0; policy drop;
    iif lo accept
    ct state established,related accept
    {rules}
  }}
}}
"""


class AddressPool:
    """Reuses the address that was given back longest ago, so that a stale one stays dead for long."""

    def __init__(self, first: str, count: int) -> None:
        self._free = deque(range(int(IPv4Address(first)), int(IPv4Address(first)) + count))

    def take(self) -> str:
        return str(IPv4Address(self._free.popleft()))

    def give_back(self, addresses: Iterable[str]) -> None:
        self._free.extend([int(IPv4Address(address)) for address in addresses])


MACHINE_ADDRESSES = AddressPool("198.18.1.1", 30000)
CALLER_ADDRESSES = AddressPool("198.19.0.1", 30000)


def is_of_a_machine(address: str) -> bool:
    return address.startswith("198.18.") and not address.startswith("198.18.0.")


def _ip(*commands: str, namespace: str | None = None) -> None:
    run("ip", *(("-netns", namespace) if namespace else ()), "-batch", "-", stdin="\n".join(commands) + "\n")


def _mac(address: str) -> str:
    return "02:00:" + IPv4Address(address).packed.hex(":")


@once
def start() -> None:
    paths.scratch()
    _ip(
        f"link add {BRIDGE} address {_mac(GATEWAY)} type bridge",
        f"addr add {GATEWAY}/15 dev {BRIDGE}",
        *(f"addr add {address}/15 dev {BRIDGE}" for address in (SSM, CONNECT_ENDPOINT)),
        f"link set {BRIDGE} up",
        # The first namespace sets up /run/netns, which is not safe for two at once.
        "netns add first",
    )


class Caller:
    """The public address from which some machines see the client come."""

    def __init__(self) -> None:
        start()
        self.address = CALLER_ADDRESSES.take()
        self._reached: list[str] = []
        self._lock = threading.Lock()
        _ip(f"addr add {self.address}/32 dev {BRIDGE}")

    def allocate(self) -> str:
        """A machine address. With its fixed neighbour entry, packets vanish while nobody has it, as on EC2."""
        address = MACHINE_ADDRESSES.take()
        with self._lock:
            self._reached.append(address)
            _ip(f"neigh replace {address} lladdr {_mac(address)} dev {BRIDGE} nud permanent", self._route(address))
        return address

    def move(self) -> None:
        """Connections from the old address go silent, as when a laptop joins another network."""
        with self._lock:
            old, self.address = self.address, CALLER_ADDRESSES.take()
            routes = map(self._route, self._reached)
            _ip(f"addr add {self.address}/32 dev {BRIDGE}", *routes, f"addr del {old}/32 dev {BRIDGE}")
        CALLER_ADDRESSES.give_back([old])

    def close(self) -> None:
        with self._lock:
            neighbours = (f"neigh del {address} dev {BRIDGE}" for address in self._reached)
            _ip(*neighbours, f"addr del {self.address}/32 dev {BRIDGE}")  # Its routes go with the address.
            MACHINE_ADDRESSES.give_back(self._reached)
        CALLER_ADDRESSES.give_back([self.address])

    def _route(self, address: str) -> str:
        return f"route replace {address}/32 dev {BRIDGE} src {self.address}"


class Port:
    """A machine's place on the network. What a test sets here lasts through stops and starts."""

    def __init__(self) -> None:
        self._name: str | None = None
        self._up = True
        self._rate: int | None = None
        self._rules: list[str] | None = None
        self._lock = threading.RLock()

    @property
    def namespace(self) -> str:
        return f"/run/netns/{self._name}"

    def plug(self, address: str) -> None:
        with self._lock:
            name = self._name = "lab" + IPv4Address(address).packed.hex()
            peer = f"peer name eth0 address {_mac(address)} netns {name}"
            _ip(f"netns add {name}", f"link add {name} master {BRIDGE} type veth {peer}")
            _ip(f"addr add {address}/15 dev eth0", "link set eth0 up", "link set lo up", namespace=name)
            # Without forwarding, `docker run` writes a warning into the job's stderr.
            run("nsenter", f"--net={self.namespace}", "sysctl", "-qw", "net.ipv4.ip_forward=1")
            self._load_rules()
            if self._rate:
                self.slow(self._rate)
            self.link(up=self._up)

    def unplug(self) -> None:
        with self._lock:
            if self._name:
                _ip(f"link del {self._name}", f"netns del {self._name}")
            self._name = None

    def link(self, *, up: bool) -> None:
        with self._lock:
            self._up = up
            if self._name:
                _ip(f"link set {self._name} {'up' if up else 'down'}")

    def slow(self, bytes_per_second: int | None) -> None:
        """Limits both directions; None lifts the limit."""
        with self._lock:
            self._rate = bytes_per_second
            if not self._name:
                return
            queue = f"tbf rate {bytes_per_second}bps burst 16kb latency 300ms" if bytes_per_second else "pfifo"
            run("tc", "qdisc", "replace", "dev", self._name, "root", *queue.split())
            run("tc", "-netns", self._name, "qdisc", "replace", "dev", "eth0", "root", *queue.split())

    def admit_only(self, matches: list[str]) -> None:
        """Drops every new connection that fits none of these nftables matches."""
        with self._lock:
            if matches != self._rules:
                self._rules = matches
                self._load_rules()

    def _load_rules(self) -> None:
        if self._name and self._rules is not None:
            rules = "\n".join(f"{match} accept" for match in self._rules)
            run("nsenter", f"--net={self.namespace}", "nft", "-f", "-", stdin=FIREWALL.format(rules=rules))
