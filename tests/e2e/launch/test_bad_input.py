"""Bad input is refused before anything is created, with its cause and its cure."""

import resource

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused

BAD_FLAGS = {
    "--env A=1 B=2": ["B=2", "--env A=1 --env B=2"],
    "--secret UNSET_NAME": ["UNSET_NAME", "export"],
    "--env UNSET_NAME": ["UNSET_NAME"],
    "--env 1A=x": ["1A", "variable name"],
    "--imgae python": ["--imgae", "--image"],
    "--env_file x": ["--env_file", "--env-file"],
    "--on locla": ["locla", "local"],
    "--on local.": ["'local.'", "not a target"],
    "--on me@box": ["me@box", "ssh://"],
    "--on ssh://-x": ["ssh://[USER@]HOST[:PORT]"],
    "--on ssh://box:99999": ["99999"],
    "--source nowhere": ["nowhere", "not a folder"],
    "--source . --no-source": ["--source", "--no-source"],
    "--env-file nowhere": ["nowhere"],
    "--env-file .": ["directory"],
    "-f nowhere.yaml": ["nowhere.yaml"],
    "--output ../x": ["../x", "inside"],
    "--output /x": ["/x", "inside"],
    "--results /dev/null/x": ["/dev/null", "--results"],
    "--events /dev/null/x": ["/dev/null/x"],
    "--grace soon": ["--grace", "soon"],
    "--boot-timeout 0s": ["--boot-timeout", "above zero"],
    "--name last": ["--name", "last"],
    "--image a;b": ["--image", "a;b"],
    "--docker-arg=--init": ["--docker-arg", "--image"],
    "--detach --wait-cleanup": ["--detach", "--wait-cleanup"],
    "--on t3.micro --disk lots": ["--disk", "lots"],
    "--on t3.micro --ami ubuntu": ["--ami", "ami-"],
    "--on t3.micro --region us-east-1a": ["us-east-1a", "region"],
    "--on t3.micro --ssh-cidr 10.0.0.0/33": ["10.0.0.0/33"],
    "--on t3.micro --tag team": ["KEY=VALUE"],
    "--on t3.micro --tag rrun:owner=x": ["reserved"],
}
ALIAS_BOMB = "env: [&a A=" + "x" * 100_000 + ", *a" * 1000 + "]\n"
BAD_FILES = {
    "unknown_key": ("name: a\nimgae: python\n", ["rrun.yaml:2", "imgae", "image"]),
    "plural_key": ("secrets: [A]\n", ["rrun.yaml:1", "'secrets'", "mean"]),
    "repeated_key": ("name: a\n\nname: b\n", ["rrun.yaml:3", "twice"]),
    "repeated_in_two_spellings": ("env_file: a\nenv-file: b\n", ["rrun.yaml:2", "twice"]),
    "tab": ("env:\n\tA: 1\n", ["rrun.yaml:2"]),
    "colon_in_value": ("name: a\ncommand: echo loss: 1\n", ["rrun.yaml:2", "quotes"]),
    "open_quote": ('command: "echo hi\nname: a\n', ["rrun.yaml:"]),
    "list_for_value": ("name: a\nimage: [a, b]\n", ["rrun.yaml:2", "single value"]),
    "bad_value": ("name: a\r\n\r\ngrace: soon\r\n", ["rrun.yaml:3", "soon"]),
    "bad_switch": ("quiet: maybe\n", ["rrun.yaml:1", "true or false"]),
    "unquoted_negation": ("name: a\nexclude: [a, !keep.txt]\n", ["rrun.yaml:2", "quote"]),
    "unquoted_glob": ("exclude:\n  - *.txt\n", ["rrun.yaml:2", "quote"]),
    "word_read_as_a_tag": ("command: !echo hi\n", ["rrun.yaml:1", "quote"]),
    "not_a_map": ("python train.py\n", ["rrun.yaml:1", "key: value"]),
    "two_documents": ("name: a\n---\nname: b\n", ["rrun.yaml:3"]),
    "binary": ("\0\1\2", ["rrun.yaml", "not a text file"]),
    "too_large": ("#" * 300_000, ["rrun.yaml", "256"]),
    "too_deep": ("env: " + "[" * 100_000, ["rrun.yaml:1", "limit of 5"]),
    "alias_bomb": (ALIAS_BOMB, ["rrun.yaml:1", "limit"]),
    "alias_loop": ("env: &a [*a]\n", ["rrun.yaml:1"]),
}
TRIALS = f"matrix: {{a: {list(range(1000))}}}\n"
HUGE_JOBS = {
    "own_key": "command: [&a {*a : }]",
    "long_value_many_times": f"matrix: {{a: [{'x' * 100_000}]}}\ncommand: [echo, '{'{a}' * 50_000}']",
    "braces_in_every_trial": TRIALS + f"command: [echo, '{{a}}{'{' * 100_000}']",
    "variables_in_every_trial": TRIALS + f"command: x {{a}}\nenv: {[f'V{number}=1' for number in range(8900)]}",
    "stages": "command: x\nstages:\n" + "".join(f"- name: s{number}\n" for number in range(9900)),
}


@pytest.mark.parametrize("flags", BAD_FLAGS)
def test_a_bad_flag_is_named(rrun: Rrun, flags: str) -> None:
    assert_says(refused(rrun, *flags.split(), "--", "true"), *BAD_FLAGS[flags])


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_job_file_is_named_with_its_line(rrun: Rrun, fault: str) -> None:
    text, expected = BAD_FILES[fault]
    rrun.write("rrun.yaml", text)
    assert_says(refused(rrun, "--", "true"), *expected)


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.parametrize("name", HUGE_JOBS)
def test_a_huge_job_is_refused_with_little_time_and_memory(rrun: Rrun, name: str) -> None:
    rrun.write("rrun.yaml", HUGE_JOBS[name])
    assert_says(refused(rrun, preexec_fn=confine), "the limit of")


def test_a_working_folder_that_is_gone_is_named(rrun: Rrun) -> None:
    gone = rrun.project / "gone"
    gone.mkdir()
    assert_says(refused(rrun, "--", "true", cwd=gone, preexec_fn=gone.rmdir), "current folder", "cd")


@pytest.mark.parametrize("line", ["just words", 'B="open', "1B=x", 'B="a"b'])
def test_a_bad_env_file_is_named_with_its_line(rrun: Rrun, line: str) -> None:
    rrun.write(".env", f"A=1\n{line}\n")
    assert_says(refused(rrun, "--env-file", ".env", "--", "true"), ".env:2")


@pytest.mark.parametrize("option", ["--file", "--env-file"])
def test_an_endless_file_is_refused(rrun: Rrun, option: str) -> None:
    assert_says(refused(rrun, option, "/dev/zero", "--", "true"), "/dev/zero", "256")


def test_a_variable_too_long_for_linux_is_refused(rrun: Rrun) -> None:
    rrun.write(".env", "LONG=" + "x" * 140_000)
    assert_says(refused(rrun, "--env-file", ".env", "--", "true"), "LONG", "128 KiB")


def test_a_missing_command_shows_where_it_goes(rrun: Rrun) -> None:
    assert_says(refused(rrun), "no command", "-- python train.py")
    assert_says(refused(rrun, "python", "train.py"), "'python'", "after --")
    assert_says(refused(rrun, "python", "train.py", "--epochs", "3"), "after --")


def test_a_job_file_with_the_other_ending_is_pointed_out(rrun: Rrun) -> None:
    rrun.write("rrun.yml", "command: echo ran\n")
    assert_says(rrun.run("launch", status=None).err, "rrun.yml")


def test_an_option_without_its_value_is_named(rrun: Rrun) -> None:
    assert_says(refused(rrun, "--on", "--", "true"), "--on")


def test_an_option_is_not_taken_for_the_value_of_the_one_before(rrun: Rrun) -> None:
    assert_says(refused(rrun, "--name", "--dry-run", "--", "true"), "--name")


def test_an_unknown_command_gets_the_nearest_name(rrun: Rrun) -> None:
    assert_says(rrun.run("lanuch", status=125).err, "lanuch", "launch")


@pytest.mark.parametrize("flags", ["--env A=1 B=2", "--secret UNSET_NAME", "--env-file nowhere", "--source nowhere"])
def test_bad_input_never_reaches_aws(rrun: Rrun, account: lab.Account, flags: str) -> None:
    rrun.run("launch", "--on", "t3.micro", *flags.split(), "--", "true", status=125)
    assert account.calls == []
