"""Stand-ins for the vendors' status tools: shell scripts that print the published formats.

They print the awkward forms on purpose. None has been compared with a real tool on real hardware.
"""

import json
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

Row = dict[str, object]

# The query options of both hl-smi and nvidia-smi. A table's lines are: field names, headings, rows.
CSV_QUERY = r"""
query= fields= format=
while [ $# -gt 0 ]; do
  case $1 in
    -Q) query=--query-aip fields=$2 ;;
    -f) format=$2 ;;
    --query-*=*) query=${1%%=*} fields=${1#*=} ;;
    --format=*) format=${1#*=} ;;
  esac
  shift
done
answer() {
  printf '%s\n' "$1" | awk -F'|' -v fields="$fields" -v format="$format" '
    NR == 1 {
      for (i = 1; i <= NF; i++) column[$i] = i
      count = split(fields, wanted, ",")
      for (i = 1; i <= count; i++)
        if (!(wanted[i] in column)) { print "Field \"" wanted[i] "\" is not a valid field to query."; exit 2 }
    }
    NR > 2 || (NR == 2 && format !~ /noheader/) {
      for (i = 1; i <= count; i++) {
        cell = $column[wanted[i]]
        if (format ~ /nounits/) sub(/ (Mi[Bb]|W|%)$/, "", cell)
        printf "%s%s", cell, (i < count ? ", " : "\n")
      }
    }'
}
"""


def _say(text: str, status: int = 0) -> str:
    return f"printf '%s\\n' {shlex.quote(text)}; exit {status}"


def _answer(headings: dict[str, str], rows: list[Row]) -> str:
    lines = [list(headings), headings.values(), *([row[name] for name in headings] for row in rows)]
    return "answer " + shlex.quote("\n".join("|".join(map(str, line)) for line in lines))


def _case(subject: str, branches: dict[str, str]) -> str:
    return f"case {subject} in\n" + "".join(f"{pattern}) {body} ;;\n" for pattern, body in branches.items()) + "esac\n"


def _plain(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def bus_id(index: int) -> str:
    return f"0000:{0x19 + 0x0B * index:02x}:00.0"


@dataclass
class Cards(ABC):
    """A host's accelerators. `fault` is all that the tool says.

    By index, `holders` gives the pid on each card that is taken, and `loads` the percent at which a card works.
    """

    vendor: ClassVar[str]
    path: ClassVar[str]
    count: int = 8
    holders: dict[int, int] = field(default_factory=dict)
    fault: str = ""
    loads: dict[int, int] = field(default_factory=dict)

    def script(self) -> str:
        return "#!/bin/sh\n" + (_say(self.fault, 1) if self.fault else self._body())

    def nodes(self) -> list[str]:
        """The device files that Docker is given by name."""
        return []

    def make_nodes(self) -> str:
        return "; ".join([*(f"[ -e {node} ] || mknod -m 666 {node} c 1 3" for node in self.nodes()), "true"])

    @abstractmethod
    def _body(self) -> str: ...


@dataclass
class Gaudi(Cards):
    """Rows are out of order, module ids differ from indices, and an idle card shows memory and load.

    `sees_pids=False` is hl-smi without root: only the memory shows that a card is taken.
    """

    vendor = "gaudi"
    path = "/usr/bin/hl-smi"
    NOT_LOADED = "habanalabs driver is not loaded or no AIPs available, aborting..."
    MODULES = (2, 6, 0, 7, 1, 3, 4, 5)
    ROW_ORDER = (3, 1, 0, 2, 7, 5, 4, 6)
    driver: str = "1.21.0-abc1234"
    name: str = "HL-225"
    sees_pids: bool = True

    def _body(self) -> str:
        headings = _plain("index", "module_id", "name", "bus_id", "driver_version", "serial")
        headings |= {name: f"{name} [MiB]" for name in ("memory.used", "memory.total")}
        headings["utilization.aip"] = "utilization.aip [%]"
        rows = [self._row(index) for index in self.ROW_ORDER if index < self.count]
        return CSV_QUERY + _case("$query", {"--query-aip": _answer(headings, rows), "*": _say(self._table())})

    def _memory(self, index: int) -> tuple[str, str]:
        """Used and total. The tools of first-generation cards spell the unit their own way."""
        idle, total, unit = (512, 32768, "Mib") if self.name == "HL-205" else (768, 98304, "MiB")
        return f"{total - 2 if index in self.holders else idle} {unit}", f"{total} {unit}"

    def _row(self, index: int) -> Row:
        used, total = self._memory(index)
        shows_load_when_free = self.name == "HL-205" and index not in self.holders
        return {
            "index": index,
            "module_id": self.MODULES[index],
            "name": self.name,
            "bus_id": bus_id(index),
            "driver_version": self.driver,
            "serial": "N/A",
            "memory.used": used,
            "memory.total": total,
            "utilization.aip": f"{self.loads.get(index, 16 if shows_load_when_free else 0)} %",
        }

    def _table(self) -> str:
        rule = "|-------------------------------+----------------------+----------------------+"
        lines = [
            f"+{'-' * 77}+",
            f"| HL-SMI Version: {'hl-1.17.0-fw-51.3.0':>50}          |",
            f"| Driver Version: {self.driver:>50}          |",
            rule,
            "| AIP  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |",
            "| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | AIP-Util  Compute M. |",
            rule.replace("-", "="),
        ]
        for index in range(self.count):
            memory = " / ".join(amount.replace(" ", "") for amount in self._memory(index))
            lines += [
                f"| {index:>3}  {self.name:<19} N/A  | {bus_id(index)}     N/A |                   0  |",
                f"| N/A   24C   N/A    88W / 600W | {memory:>20} |     0%           N/A |",
                rule,
            ]
        lines += [
            "| Compute Processes:                                               AIP Memory |",
            "|  AIP       PID   Type   Process name                             Usage      |",
            f"|{'=' * 77}|",
        ]
        for index in range(self.count):
            if self.sees_pids and index in self.holders:
                used = self._memory(index)[0].replace(" ", "")
                lines += [f"| {index:>3} {self.holders[index]:>11}     C   {'python3':<39} {used}", "   |"]
            else:
                lines += [f"| {index:>3}        N/A   N/A    N/A                                      N/A        |"]
        return "\n".join([*lines, f"+{'=' * 77}+"])


@dataclass
class Nvidia(Cards):
    """Values go missing in brackets, and a process's row names its card by UUID alone.

    `desktop` gives the program and the MiB of further processes on card 0. `slices` splits that card by MIG, with the
    pid on each slice or 0. A driver does not know the fields in `lacks`.
    """

    vendor = "nvidia"
    path = "/usr/bin/nvidia-smi"
    MISMATCH = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 570.195"
    driver: str = "570.172.08"
    name: str = "NVIDIA A100-SXM4-40GB"
    tells_load: bool = True
    capability: str = "[N/A]"
    desktop: dict[str, int] = field(default_factory=dict)
    slices: tuple[int, ...] = ()
    lacks: tuple[str, ...] = ()
    has_nodes: bool = False

    def nodes(self) -> list[str]:
        names = ["ctl", "-uvm", *range(self.count)] if self.has_nodes else []
        return [f"/dev/nvidia{name}" for name in names]

    @staticmethod
    def slice_uuid(number: int) -> str:
        return f"MIG-c6d4f1ef-42e4-5de3-91c7-45d71c87eb3{number}"

    @staticmethod
    def uuid(index: int) -> str:
        return f"GPU-{0xF1C09A37 - index * 0x1234567:08x}-5d2e-4b7a-9c11-0e6f3a8b42d{index:x}"

    def _body(self) -> str:
        cards = _plain("index", "uuid", "name", "driver_version", "compute_cap", "mig.mode.current")
        cards |= {"memory.used": "memory.used [MiB]", "utilization.gpu": "utilization.gpu [%]"}
        cards |= {"memory.total": "memory.total [MiB]", "power.draw": "power.draw [W]"}
        card_rows: list[Row] = [
            {
                "index": index,
                "uuid": self.uuid(index),
                "name": self.name,
                "driver_version": self.driver,
                "compute_cap": self.capability,
                "mig.mode.current": "Enabled" if self.slices and index == 0 else "[N/A]",
                "memory.used": "39000 MiB" if index in self.holders else "1 MiB",
                "memory.total": "40960 MiB",
                "utilization.gpu": f"{self.loads.get(index, 0)} %" if self.tells_load else "[Not Supported]",
                "power.draw": ("29.64 W", "[N/A]", "N/A", "[Unknown]")[index % 4],
            }
            for index in range(self.count)
        ]
        apps = _plain("gpu_uuid", "pid", "process_name") | {"used_memory": "used_gpu_memory [MiB]"}
        app_rows: list[Row] = [
            {"gpu_uuid": self.uuid(index), "pid": pid, "process_name": "[Not Found]", "used_memory": "[N/A]"}
            for index, pid in [*self.holders.items(), *((0, pid) for pid in self.slices if pid)]
        ]
        app_rows += [
            {"gpu_uuid": self.uuid(0), "pid": 4000001, "process_name": program, "used_memory": f"{mib} MiB"}
            for program, mib in self.desktop.items()
        ]
        cards = {name: heading for name, heading in cards.items() if name not in self.lacks}
        branches = {"--query-gpu": _answer(cards, card_rows), "--query-compute-apps": _answer(apps, app_rows)}
        listing = _case('"$*"', {"-L": _say(self._listing())})
        return listing + CSV_QUERY + _case("$query", branches | {"*": _say(self._table())})

    def _listing(self) -> str:
        cards = [f"GPU {index}: {self.name} (UUID: {self.uuid(index)})" for index in range(self.count)]
        slices = [f"  MIG 1g.5gb      Device  {n}: (UUID: {self.slice_uuid(n)})" for n in range(len(self.slices))]
        return "\n".join([*cards[:1], *slices, *cards[1:]])

    def _table(self) -> str:
        """A slice's GPU instance is not its number."""
        lines = [f"| NVIDIA-SMI {self.driver} |", "|   0  NVIDIA A100-SXM4-40GB   On  | 00000000:07:00.0 Off |   On |"]
        lines += ["| MIG devices: |", "| GPU  GI  CI  MIG |   Memory-Usage |  Vol|  Shared |"]
        for number in range(len(self.slices)):
            lines += [
                f"|  0   {7 + number:>2}   0   {number}  |   13MiB /  4864MiB | 14      0 |  1   0    0    0    0 |"
            ]
            lines += ["|                  |    0MiB /  8191MiB |           |                       |"]
        lines += ["| Processes: |", "|  GPU   GI   CI        PID   Type   Process name    GPU Memory |"]
        lines += [
            f"|    0   {7 + n:>2}    0   {pid:>8}      C   python    4000MiB |"
            for n, pid in enumerate(self.slices)
            if pid
        ]
        return "\n".join(lines)


@dataclass
class Neuron(Cards):
    """The tool lies outside the usual PATH and tells no driver version. Optional keys come and go between devices."""

    vendor = "neuron"
    path = "/opt/aws/neuron/bin/neuron-ls"
    cores: int = 2

    def nodes(self) -> list[str]:
        return [f"/dev/neuron{index}" for index in range(self.count)]

    def _body(self) -> str:
        listing = json.dumps([self._device(index) for index in range(self.count)], indent=4)
        return _case('"$*"', {"--json-output | -j": _say(listing), "*": _say("instance-type: trn1")})

    def monitor_script(self) -> str:
        """neuron-monitor. Each process lists every core. The real one goes on printing; this ends after two reports."""
        hardware = {"neuron_device_count": self.count, "neuron_device_memory_size": 34359738368}
        reports = ([], [{"pid": pid, "report": self._report(index)} for index, pid in self.holders.items()])
        lines = (json.dumps({"neuron_runtime_data": data, "neuron_hardware_info": hardware}) for data in reports)
        return "#!/bin/sh\n" + _say("\n".join(lines))

    def _report(self, index: int) -> Row:
        is_own = {str(core): core // self.cores == index for core in range(self.count * self.cores)}
        loads = {core: {"neuroncore_utilization": own * self.loads.get(index, 0)} for core, own in is_own.items()}
        memory = {core: {"model_code": own * 2**30, "tensors": own * 2**33} for core, own in is_own.items()}
        return {
            "neuroncore_counters": {"neuroncores_in_use": loads, "error": ""},
            "memory_used": {"neuron_runtime_used_bytes": {"usage_breakdown": {"neuroncore_memory_usage": memory}}},
        }

    def _device(self, index: int) -> Row:
        holder = {"pid": self.holders.get(index), "command": "python3 serve.py", "neuron_runtime_version": "2.0.0"}
        return {
            "neuron_device": index,
            "bdf": bus_id(index).removeprefix("0000:" if index % 2 else ""),
            "cpu_affinity": "0-7",
            "numa_node": "-1",
            "connected_to": [(index + 1) % self.count] if self.count > 1 else None,
            "nc_count": self.cores,
            "memory_size": 34359738368,
            "neuroncore_ids": list(range(index * self.cores, (index + 1) * self.cores)),
            "neuron_processes": [holder] if index in self.holders else [],
            **({"logical_neuroncore_config": 1} if index % 2 else {}),
        }


@dataclass
class Amd(Cards):
    """ROCm 5 refuses --driver, 6 prints bare arrays, and 7 wraps them and renames a key. Idle is a string."""

    vendor = "amd"
    path = "/usr/bin/amd-smi"
    rocm: int = 7
    driver: str = "6.16.6"

    @staticmethod
    def render_node(index: int) -> str:
        """Far from 128 + index, as on cards that can be partitioned."""
        return f"/dev/dri/renderD{129 + 8 * index}"

    def nodes(self) -> list[str]:
        return ["/dev/kfd", *map(self.render_node, range(self.count))]

    def make_nodes(self) -> str:
        links = (
            f"ln -sfr {self.render_node(index)} /dev/dri/by-path/pci-{bus_id(index)}-render"
            for index in range(self.count)
        )
        return "; ".join(["mkdir -p /dev/dri/by-path", super().make_nodes(), *links])

    def _body(self) -> str:
        key = "version" if self.rocm >= 7 else "driver_version"
        cards = [self._card(index) for index in range(self.count)]
        with_driver = self._list([card | {"driver": {"name": "amdgpu", key: self.driver}} for card in cards])
        refusal = _say("amd-smi: error: unrecognized arguments: --driver", 2)
        branches = {
            "static*--driver*": refusal if self.rocm < 6 else with_driver,
            "static*": self._list(cards),
            "monitor*--csv*": _say(self._monitor()),
            "process*": self._list([self._processes(index) for index in range(self.count)]),
        }
        return _case('"$*"', branches | {"*": _say("usage: amd-smi [-h] ...", 2)})

    def _monitor(self) -> str:
        """The columns differ between releases."""
        old, new = "gpu,gfx,gfx_clock,vram_used,vram_total", "gpu,gfx_clk,gfx,vram_used,vram_free,vram_total"
        lines = [new if self.rocm >= 7 else old]
        for index in range(self.count):
            used = 131072 if index in self.holders else 283
            row = {"gpu": index, "gfx": self.loads.get(index, 0), "vram_used": used, "vram_total": 196300}
            row |= {"gfx_clock": 132, "gfx_clk": 132, "vram_free": 196300 - used}
            lines.append(",".join(str(row[name]) for name in lines[0].split(",")))
        return "\n".join(lines)

    def _list(self, cards: list[Row]) -> str:
        return _say(json.dumps({"gpu_data": cards} if self.rocm >= 7 else cards, indent=4))

    def _card(self, index: int) -> Row:
        return {
            "gpu": index,
            "asic": {"market_name": "AMD Instinct MI300X", "asic_serial": "N/A"},
            "bus": {"bdf": bus_id(index), "max_pcie_speed": "N/A"},
            "vram": {"size": {"value": 196592, "unit": "MB"}},
        }

    def _processes(self, index: int) -> Row:
        info: Any = "No running processes detected"
        if index in self.holders:
            info = {"name": "python3", "pid": self.holders[index], "mem_usage": 2**37}
        watcher = {"process_info": {"name": "gpuagent", "pid": 4000002, "mem_usage": {"value": 0, "unit": "B"}}}
        return {"gpu": index, "process_list": [{"process_info": info}, *([watcher] if self.rocm >= 7 else [])]}
