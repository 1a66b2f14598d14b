"""Evaluates IAM policies: as much of the language as an identity policy for rrun can need."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Policy = dict[str, Any]


@dataclass(frozen=True)
class Need:
    """One permission that a call takes."""

    action: str
    resource: str = "*"
    context: dict[str, list[str]] = field(default_factory=dict)
    is_missing: bool = False  # the resource does not exist, yet or any more, and so has no tags

    def __str__(self) -> str:
        return f"{self.action} on {self.resource} with {self.context}"


def allows(policy: Policy, need: Need, user_id: str = "") -> bool:
    if user_id:
        policy = json.loads(json.dumps(policy).replace("${aws:userid}", user_id))
    effects = {statement["Effect"] for statement in _many(policy["Statement"]) if _applies(statement, need)}
    return effects == {"Allow"}


def _applies(statement: Policy, need: Need) -> bool:
    if unknown := statement.keys() - {"Sid", "Effect", "Action", "Resource", "Condition"}:
        raise NotImplementedError(f"the lab does not evaluate {unknown}")
    if not any(_like(need.action.lower(), action.lower()) for action in _many(statement["Action"])):
        return False
    context = {key.lower(): values for key, values in need.context.items()}
    return any(_like(need.resource, resource) for resource in _many(statement["Resource"])) and all(
        _holds(operator, context.get(key.lower(), []), [str(value) for value in _many(wanted)])
        for operator, tests in statement.get("Condition", {}).items()
        for key, wanted in tests.items()
    )


def _holds(operator: str, found: list[str], wanted: list[str]) -> bool:
    quantifier, _, name = operator.rpartition(":")
    if name == "Null":
        return (not found) == (wanted[0].lower() == "true")
    if not found and name.endswith("IfExists"):
        return True
    matches = [any(_COMPARISONS[name.removesuffix("IfExists")](each, value) for value in wanted) for each in found]
    return all(matches) if quantifier == "ForAllValues" else any(matches)


def _like(text: str, pattern: str) -> bool:
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text, re.DOTALL) is not None


def _many(value: Any) -> list[Any]:  # noqa: ANN401
    return value if isinstance(value, list) else [value]


_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "StringEquals": str.__eq__,
    "NumericEquals": lambda found, wanted: float(found) == float(wanted),
    "Bool": lambda found, wanted: found.lower() == wanted.lower(),
    **dict.fromkeys(("StringLike", "ArnLike", "ArnEquals"), _like),
}
