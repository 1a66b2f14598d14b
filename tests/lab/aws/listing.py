"""Filters and pages, as all Describe calls share them."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from lab.aws.wire import AwsError, Call, Data
from lab.settings import Settings

T = TypeVar("T")

# For each filter's name, the path to its values in an item; lists on the way are searched through.
Filters = Mapping[str, str]


def select(call: Call, items: Iterable[Data], known: Filters) -> list[Data]:
    chosen = list(items)
    for member in call.members("Filter"):
        name = call.required(f"{member}.Name")
        facts = _facts(name, known)
        patterns = [value.replace("[", "[[]") for value in call.values(f"{member}.Value")]  # Only * and ? are special.
        chosen = [item for item in chosen if any(fnmatchcase(f, pattern) for f in facts(item) for pattern in patterns)]
    return chosen


def named(ids: list[str], existing: Mapping[str, T], code: str, noun: str) -> list[T]:
    """The things with these ids, or all of them when there are no ids."""
    if missing := [name for name in ids if name not in existing]:
        raise AwsError(code, f"The {noun} '{', '.join(missing)}' does not exist")
    return [existing[name] for name in ids or existing]


def paginate(call: Call, result: Data, settings: Settings) -> Data:
    """Cuts out the page that was asked for. A token is an offset, marked once its empty page has been served."""
    key = next(key for key, value in result.items() if isinstance(value, list))
    token = call.params.get("NextToken", "0/+=")
    offset, separator, mark = token.partition("/+=")
    if not separator or not offset.isdigit():
        raise AwsError("InvalidPaginationToken", f"The token '{token}' is invalid")
    if "MaxResults" in call.params and call.values("InstanceId"):
        raise AwsError("InvalidParameterCombination", "The parameter instancesSet cannot be used with maxResults")
    if settings.empty_pages and not mark:
        return {key: [], "NextToken": f"{token}again"}
    limits = (settings.page_size, int(call.params.get("MaxResults", 0)))
    end = int(offset) + min((limit for limit in limits if limit), default=len(result[key]))
    return {key: result[key][int(offset) : end], "NextToken": f"{end}/+=" if end < len(result[key]) else None}


def _facts(name: str, known: Filters) -> Callable[[Data], list[str]]:
    if name.startswith("tag:"):
        return lambda item: [tag["Value"] for tag in item.get("Tags") or [] if tag["Key"] == name[4:]]
    path = {"tag-key": "Tags.Key", "tag-value": "Tags.Value", **known}.get(name)
    if path is None:
        raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid (or unknown to the lab)")
    return lambda item: _follow(item, path.split("."))


def _follow(value: object, path: list[str]) -> list[str]:
    if isinstance(value, list):
        return [fact for item in value for fact in _follow(item, path)]
    if isinstance(value, dict):
        return _follow(value.get(path[0]), path[1:])
    if value is None:
        return []
    return [str(value).lower() if isinstance(value, bool) else str(value)]
