"""Lists what a program offers to scripts. Each section maps a name to what must stay true of it."""

import contextlib
import importlib
import inspect
import json
import re
import typing
from collections.abc import Callable, Iterator
from pathlib import Path

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import variables
from e2e.promises.support import sh
from e2e.released import outputs
from e2e.spot.support import LINGER

Section = dict[str, str]

COMMAND = re.compile(r"^  ([a-z][a-z-]*)((?: \[?[A-Z]{2,}(?:\.\.\.)?\]?)*) {2,}\S", re.MULTILINE)
OPTION = re.compile(r"^  (-\S+)( \S)?", re.MULTILINE)
PACKAGES = ("rrun", "rm_runner")


@contextlib.contextmanager
def computer(folder: Path, account: lab.Account | None = None) -> Iterator[Rrun]:
    rrun = Rrun(folder, account)
    try:
        yield rrun
    finally:
        rrun.die()


def commands(folder: Path) -> Section:
    """A command has an entry for each number of operands that it takes."""
    rrun, found = Rrun(folder), {}
    for name, operands in COMMAND.findall(rrun.run("--help").out):
        words = operands.split()
        for count in range(sum(not word.startswith("[") for word in words), len(words) + 1):
            found[" ".join([name, *["OPERAND"] * count])] = "command"
        for spellings, value in OPTION.findall(rrun.run(name, "--help").out):
            found |= {f"{name} {option}": "takes a value" if value else "switch" for option in spellings.split(",")}
    return found


def job_keys(folder: Path) -> Section:
    """A key has an entry for each type that it takes, so it may come to take more."""
    schema = json.loads(Rrun(folder).run("schema").out)
    found = {f"{key}: {kind}": "key" for key, facts in schema["properties"].items() for kind in facts["type"]}
    return found | {key.strip("^$"): facts["$ref"] for key, facts in schema["patternProperties"].items()}


def printed_fields(folder: Path) -> Section:
    with lab.account() as account, computer(folder, account) as rrun:
        return outputs.fields(rrun, account)


def exit_codes(folder: Path) -> Section:
    launches = {
        "succeeds": sh("true"),
        "exits with 3": sh("exit 3"),
        "is killed by signal 9": sh("kill -9 $$"),
        "is not found": ("--", "no-such-program"),
        "cannot be run": ("--", "./plain"),
        "reaches --max-time": ("--max-time", "1s", *sh(LINGER)),
        "is a sweep whose second trial exits with 4": ("--matrix", "n=0,4,5", *sh("exit {n}")),
        "has a host that cannot be reached": ("--on", "ssh://127.0.0.1:9", *sh("true")),
    }
    with computer(folder) as rrun:
        rrun.write("plain")

        def status(*words: str) -> str:
            return str(rrun.run(*words, status=None).status)

        found = {
            f"launch, if the job {case}": f"{status('launch', *words)} {rrun.show()['state']}"
            for case, words in launches.items()
        }
        run = rrun.detach(*sh(LINGER))
        found["cancel"] = f"{status('cancel', run)} {rrun.show(run)['state']}"
        found |= {f"{command} of a cancelled run": status(command, run) for command in ("attach", "wait", "fetch")}
        misuses = ("", "no-such-command", "launch --no-such-option", "show no-such-run")
        return found | {f"rrun {words}".strip(): status(*words.split()) for words in (*misuses, "--help", "--version")}


def job_variables(folder: Path) -> Section:
    """On Gaudi with its default image, where a job gets the most."""
    forms = {r"\d+": "number", r"/.*": "path", r"[\d.]+(,[\d.]+)*": "addresses", r".+": "text", "": "empty"}
    with lab.account() as account, computer(folder, account) as rrun:
        rrun.write("data")
        seen = variables(rrun, "--on", "dl1.24xlarge", "--input", "set=data", "--wait-cleanup")
        seen = {name: "the run's id" if value == rrun.show()["id"] else value for name, value in seen.items()}
    return {
        name: value if value == "the run's id" else next(forms[it] for it in forms if re.fullmatch(it, value))
        for name, value in seen.items()
        if name.startswith("RRUN_")
    }


def python_names(_: Path) -> Section:
    found = {}
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            found |= _described(f"{package.__name__}.{name}", getattr(package, name))
    return found


def _described(name: str, thing: object) -> Section:
    if typing.get_origin(thing) is typing.Literal:
        return {f"{name}[{value!r}]": "value" for value in typing.get_args(thing)}
    if typing.is_typeddict(thing):
        return {f"{name}[{key!r}]": "key" for key in thing.__annotations__}
    if isinstance(thing, property):
        return {name: f"property: {inspect.signature(thing.fget).return_annotation}"}
    if inspect.isroutine(thing):
        return _described_call(name, thing)
    if not inspect.isclass(thing):
        return {name: "attribute"}
    found = {f"{name} is a {base.__name__}": "class" for base in thing.__mro__[1:-1]}
    if issubclass(thing, Exception):
        found |= {f"{name}.{field}": "attribute" for field in vars(thing("a message"))}
    for base in (base for base in reversed(thing.__mro__) if base.__module__.partition(".")[0] in PACKAGES):
        found |= {f"{name}.{field}": "attribute" for field in inspect.get_annotations(base)}
        for member in (member for member in vars(base) if not member.startswith("_")):
            found |= _described(f"{name}.{member}", getattr(thing, member))
    return found | _described_call(name, thing.__init__ if issubclass(thing, Exception) else thing)


def _described_call(name: str, function: Callable[..., object]) -> Section:
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    found = {f"{name}()": f"requires ({', '.join(each.name for each in named if each.default is each.empty)})"}
    if inspect.isroutine(function):
        found[f"{name}() returns"] = str(signature.return_annotation)
    for place, each in enumerate(parameters, 1):
        default = "" if each.default is each.empty else f", by default {each.default!r}"
        position = f" {place}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        found[f"{name}({each.name})"] = f"{each.kind.description}{position}{default}"
    return found


SECTIONS = {
    each.__name__: each for each in (commands, job_keys, printed_fields, exit_codes, job_variables, python_names)
}


def observe(folder: Path) -> dict[str, Section]:
    return {name: section(folder / name) for name, section in SECTIONS.items()}


def broken(pinned: Section, present: Section) -> list[str]:
    """A field that was only ever seen to be null may have any type."""
    return [
        f"`{name}` ({was}) is {present.get(name, 'gone')}"
        for name, was in pinned.items()
        if name not in present or was not in (present[name], "null")
    ]
