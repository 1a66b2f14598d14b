"""All that a release offered to scripts is still there, with the same type. More may have come."""

import json
from pathlib import Path

import pytest

from e2e.released import readings, surface
from e2e.released.pins import PINS, Pin


@pytest.mark.slow
@pytest.mark.parametrize("section", surface.SECTIONS)
def test_nothing_is_gone_or_of_another_type(section: str, tmp_path: Path, sealed_lab: None) -> None:
    present = surface.SECTIONS[section](tmp_path)
    for pin in PINS:
        pinned = json.loads(pin.surface_file.read_text())[section]
        assert pinned
        assert surface.broken(pinned, present) == [], f"since {pin}"


@pytest.mark.parametrize("pin", PINS, ids=str)
@pytest.mark.parametrize("option", ["--json", "--csv"])
def test_every_command_with_the_option_has_its_fields_listed(pin: Pin, option: str) -> None:
    pinned = json.loads(pin.surface_file.read_text())
    offered = {name for name in pinned["commands"] if name.endswith(f" {option}")}
    assert offered
    assert offered - {name.partition(":")[0] for name in pinned["printed_fields"]} == set()


def test_a_loss_or_another_type_is_found_and_an_addition_is_not() -> None:
    pinned = {"id": "string", "cost": "number", "error": "null", "cure": "null"}
    present = {"cost": "null", "error": "string", "new": "object"}
    assert surface.broken(pinned, present) == [
        "`id` (string) is gone",
        "`cost` (number) is null",
        "`cure` (null) is gone",
    ]


def test_another_value_is_found_at_any_depth_and_an_added_field_is_not() -> None:
    pinned = {"trials": [{"id": "a", "cost": 0.5, "code": 0, "done": True}], "stages": [1]}
    present = {"trials": [{"cost": 0.6, "code": 0, "done": 1, "new": 1}], "stages": [1, 2], "new": 1}
    assert list(readings.differences(pinned, present)) == [
        ".trials[0].id is gone",
        ".trials[0].cost was 0.5, and is 0.6",
        ".trials[0].done was true, and is 1",
        ".stages was [1], and is [1, 2]",
    ]
