"""The help, and what a newcomer's likely slips lead to."""

import re
import shlex
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_only_read, assert_says, refused
from e2e.launch.test_display import on_terminal, visible_lines


def test_launch_lists_common_options_first_and_ends_with_examples(rrun: Rrun) -> None:
    text = rrun.run("launch", "--help").out
    groups = {
        part.splitlines()[0]: re.findall(r"^  (?:-\w,)?(--[\w-]+)", part, re.MULTILINE) for part in text.split("\n\n")
    }
    assert groups["Common options:"][:3] == ["--on", "--deps", "--max-cost"]
    assert "--subnet" in groups["For EC2:"]
    assert max(map(len, groups.values())) <= 16
    assert list(groups)[-1] == "Examples:"
    assert rrun.run("help", "launch").out == text


def test_every_help_fits_the_screen_and_lists_each_option_once(rrun: Rrun) -> None:
    for command in rrun.json("manual")["commands"]:
        text = rrun.run(command["name"], "--help").out
        assert max(map(len, text.splitlines())) <= 100
        listed = re.findall(r"^ +(?:-\w,)?(--[\w-]+)", text, re.MULTILINE)
        assert sorted(listed) == sorted(["--help", *(flag["name"] for flag in command["flags"])])


@pytest.mark.account(kind="light")
def test_the_examples_of_launch_are_accepted(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", "--", "true")
    for line in re.findall(r"^  rrun launch (.*)", rrun.run("launch", "--help").out, re.MULTILINE):
        assert "Nothing was created" in rrun.run("launch", "--dry-run", *shlex.split(line)).out
    assert_only_read(account)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("run", "rrun launch --on"),
        ("run python train.py --max-cost 5", "with its options before -- and your command after"),
        ("run python train.py", "Did you mean: rrun launch -- python train.py"),
        ("train.py --lr 1", "Did you mean: rrun launch -- python train.py --lr 1"),
        ("--on local -- true", "The command comes before its options"),
        ("stop last", "rrun cancel RUN"),
        ("rm last", "`rrun down RUN` ends its machine at once, and loses them"),
        ("status", "`rrun ls` lists runs"),
        ("lanuch", "Did you mean launch?"),
        ("launch task.yaml", "-f task.yaml"),
        ("launch --gpus 1", "Did you mean --on or --devices?"),
        ("doctor g5.xlarge", "Did you mean --on g5.xlarge?"),
        ("launch --warmup 1", "Options of your own program go after --."),
    ],
)
def test_a_slip_is_refused_with_what_was_meant(rrun: Rrun, typed: str, advice: str) -> None:
    assert_says(rrun.run(*shlex.split(typed), status=125).err, advice)
    assert not rrun.home.exists()


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("H100", "Did you mean H100:1?"),
        ("8xA100", "Did you mean A100:8?"),
        ("ml.g5.xlarge", "Did you mean g5.xlarge?"),
        ("g5", "`rrun offers` lists the types"),
        ("myhost", "write ssh://myhost"),
        ("gpu-box", "is not a target\n  If that is a host of yours"),
        ("myhost.local", "write ssh://myhost.local"),
        ("me@10.0.0.5:2222", "write ssh://me@10.0.0.5:2222"),
        ("myhost:22", "write ssh://myhost:22"),
        ("localhost", "Did you mean local?"),
    ],
)
def test_a_slip_in_the_target_is_answered_without_asking_aws(rrun: Rrun, target: str, advice: str) -> None:
    assert_says(refused(rrun, "--on", target, "--", "true"), "is not a target", advice)


def test_a_cap_after_the_dashes_gets_a_warning(rrun: Rrun) -> None:
    assert "--max-cost is a part of the command" in rrun.run("launch", "--", "true", "--max-cost=5").err


def test_resuming_what_was_probably_not_meant_gets_a_warning(rrun: Rrun, tmp_path: Path) -> None:
    resume = ("launch", "--resume", "last", "--", "touch", "model")
    rrun.run("launch", "--", "false", status=1)
    assert "left no results" in rrun.run(*resume).err
    assert "warning" not in rrun.run(*resume).err
    (tmp_path / "other").mkdir()
    assert f"from another folder: {rrun.project}" in rrun.run(*resume, cwd=tmp_path / "other").err


def test_another_tools_key_is_answered_with_ours(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "num_nodes: 2\n")
    assert_says(refused(rrun, "--", "true"), "Did you mean nodes?")


@pytest.mark.account(kind="light")
def test_a_need_says_when_its_cheapest_fit_has_more_cards(rrun: Rrun, account: lab.Account) -> None:
    def warnings(*options: str) -> str:
        return rrun.run("launch", "--dry-run", *options, "--", "echo", "{n}").err

    said = ("warning: You asked for 1 card", "p4d.24xlarge, which has 8 cards", "$21.9576/h")
    assert_says(warnings("--on", "A100:1"), *said)
    assert_says(warnings("--on", "A100:1", "--matrix", "n=1,2"), *said)
    assert_says(rrun.run("dev", "--dry-run", "--on", "A100:1").err, *said)
    for target in ("A100:8", "A10G:1", "p4d.24xlarge", "p4d.24xlarge,A100:1", "cpu:2"):
        assert warnings("--on", target) == ""
    assert_only_read(account)


@pytest.mark.account(kind="light")
@pytest.mark.parametrize("more", [(), ("--spot",), ("--matrix", "n=1")], ids=["single", "with a warning", "sweep"])
def test_a_terminal_sets_the_worst_bill_apart(rrun: Rrun, account: lab.Account, more: tuple[str, ...]) -> None:
    written = on_terminal(rrun, *BARE_EC2, "--max-cost", "0.1", *more, "--", "echo", "{n}")
    assert "\x1b[1mWorst case: $0.10" in written
    before, bill, after = "\n".join(visible_lines(written)).split("\n\n", 2)
    assert bill.startswith("┃ Worst case: $0.10")
    assert ("warning" in before, "warning" in after) == (more == ("--spot",), False)
    assert len(account.machines) == 1
