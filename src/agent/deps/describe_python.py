"""Runs in the job's own Python, of any release since 3.6: lists its packages, and asks its torch for the devices.

The arguments are the file for the list, the file for warnings, the vendor of the job's devices, and the file and the
key under which a workspace keeps the list for the next run.
"""

import os
import sys


def names_in(folder: str, ending: "str | tuple[str, ...]") -> "list[str]":
    try:
        return [name.rpartition(".")[0] for name in os.listdir(folder) if name.endswith(ending)]  # noqa: PTH208
    except OSError:
        return []


def installed() -> "dict[str, str]":
    """By the names of their folders, which takes a tenth of the time of importlib.metadata."""
    found = {"python": sys.version.split()[0]}
    for folder in filter(None, sys.path):
        for stem in names_in(folder, (".dist-info", ".egg-info")):
            name, _, rest = stem.partition("-")
            if rest:
                found.setdefault(name.lower().replace("_", "-"), rest.partition("-")[0])
    for stem in names_in(sys.prefix + "/conda-meta", ".json"):
        parts = stem.rsplit("-", 2)
        found.setdefault(parts[0], parts[1])
    return found


def why_torch_is_blind(vendor: str, packages: "dict[str, str]") -> str:
    if vendor in ("gaudi", "neuron"):  # Asking would take a device away from the job.
        bridge = "habana-torch-plugin" if vendor == "gaudi" else "torch-neuron"
        return "" if any(name.startswith(bridge) for name in packages) else "its Python has no " + bridge
    import torch  # noqa: PLC0415

    if torch.cuda.is_available():
        return ""
    cuda, hip = (getattr(getattr(torch, "version", None), name, None) for name in ("cuda", "hip"))
    if not cuda and not hip:
        return "it is built for CPUs only"
    if (vendor == "amd") != bool(hip):
        return "it is built for another vendor's"
    return "it is built for {}, which may be too new for the driver".format("ROCm " + hip if hip else f"CUDA {cuda}")


def stamp(folder: str) -> str:
    return f"{os.stat(folder).st_ctime_ns if os.path.exists(folder) else 0}={folder}"  # noqa: PTH110, PTH116


def save(path: str, text: str) -> None:
    with open(path + ".new", "w", errors="surrogateescape") as file:  # noqa: PTH123
        file.write(text)
    os.chmod(path + ".new", 0o644)  # noqa: PTH101
    os.replace(path + ".new", path)  # noqa: PTH105


def main() -> None:
    listing, warnings, vendor, kept, key = sys.argv[1:]
    sys.path[:] = filter(None, sys.path)
    stamps = [stamp(folder) for folder in (*sys.path, sys.prefix + "/conda-meta")]
    packages = installed()
    lines = "".join(f"{name}=={version}\n" for name, version in sorted(packages.items()))
    save(listing, lines)
    if key and os.path.isdir(os.path.dirname(kept)):  # noqa: PTH112, PTH120
        save(kept, "\0".join([key, lines, *stamps]))
    why = why_torch_is_blind(vendor, packages) if vendor != "none" and "torch" in packages else ""
    if why:
        with open(warnings, "a") as file:  # noqa: PTH123
            file.write(
                f"The job's torch {packages['torch']} cannot see its {vendor} devices: {why}.\n"
                "It will compute on the CPU, or fail. Use --deps auto with a torch for this machine, or --image auto.\0"
            )


main()
