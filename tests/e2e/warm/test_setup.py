"""What --setup made is reused until something that it depends on changes."""

import secrets

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import write_all
from e2e.launch.test_secrets import files_holding
from e2e.warm.support import keep

Place = tuple[str, ...]
RAN = "setting up"
SETUP = "printf 'setting %s\\n' up"
in_a_container = pytest.mark.parametrize("place", ["container"], indirect=True)


def sets_up(rrun: Rrun, *options: str, setup: str = SETUP) -> bool:
    return RAN in keep(rrun, "true", "--setup", setup, *options).err


def test_its_files_variables_and_folder_are_there_again(rrun: Rrun, place: Place) -> None:
    rrun.write("src/train.py", "1")
    setup = f'{SETUP}; mkdir .venv; echo tool >.venv/tool; export VENV="$PWD/.venv" NOTE="a \'b\'\nc"; cd src'
    look = 'cat "$VENV/tool" train.py; echo " $NOTE"; echo $RRUN_RUN_ID >id'
    first = keep(rrun, look, *place, "--setup", setup)
    rrun.write("src/train.py", "2")
    second = keep(rrun, look, *place, "--setup", setup)

    assert (RAN in first.err, first.out) == (True, "tool\n1 a 'b'\nc\n")
    assert (RAN in second.err, second.out) == (False, "tool\n2 a 'b'\nc\n")
    assert rrun.results() == {"src/id": f"{rrun.show()['id']}\n".encode()}


def test_the_new_runs_variables_win_over_those_of_the_run_that_set_up(rrun: Rrun, place: Place) -> None:
    options = (*place, "--setup", "export FROM_SETUP=yes")
    keep(rrun, "true", *options, "--env", "LR=1", "--env", "OLD=1")
    assert keep(rrun, 'echo "$FROM_SETUP $LR $OLD."', *options, "--env", "LR=2").out == "yes 2 .\n"


def test_new_text_sets_up_afresh_without_what_the_old_one_made(rrun: Rrun, place: Place) -> None:
    assert sets_up(rrun, *place, setup=f"{SETUP}; touch old; export OLD=1")
    assert keep(rrun, 'ls; echo "$OLD."', *place, "--setup", "touch new").out == "new\n.\n"
    assert keep(rrun, "ls", *place).out == ""


@pytest.mark.parametrize(
    "name", ["requirements.txt", "requirements-dev.txt", "sub/requirements.txt", "pyproject.toml", "uv.lock"]
)
def test_adding_changing_or_deleting_a_file_of_dependencies_sets_up_again(rrun: Rrun, name: str) -> None:
    assert sets_up(rrun)
    rrun.write(name, "torch==1")
    assert sets_up(rrun)
    rrun.write(name, "torch==1")  # saved again, as it was
    write_all(rrun, "train.py", "README.txt")
    assert not sets_up(rrun)
    rrun.write(name, "torch==2")
    assert sets_up(rrun)
    (rrun.project / name).unlink()
    assert sets_up(rrun)


@pytest.mark.slow
@in_a_container
@pytest.mark.parametrize("change", [("--image", "alpine"), ("--docker-arg=--shm-size=1g",)], ids=["image", "argument"])
def test_what_it_installed_lasts_until_the_container_changes(rrun: Rrun, place: Place, change: Place) -> None:
    options = ("--setup", "echo installed >>/usr/bin/package")
    for _ in range(2):
        assert keep(rrun, "cat /usr/bin/package", *place, *options).out == "installed\n"
    assert not sets_up(rrun, *place, setup=options[1])

    changed = (*place[:-2], *change) if change[0] == "--image" else (*place, *change)
    assert sets_up(rrun, *place, setup=f"{SETUP}; test ! -e /usr/bin/package")
    assert sets_up(rrun, *changed, setup=f"{SETUP}; test ! -e /usr/bin/package")


def test_a_setup_that_failed_is_run_again(rrun: Rrun, place: Place) -> None:
    options = (*place, "--setup", f"{SETUP}; test ! -e half; touch half; test -e wheel")
    keep(rrun, "true", *options, status=1)
    rrun.write("wheel")
    assert RAN in keep(rrun, "true", *options).err


def test_a_job_that_damaged_what_it_made_does_not_hand_that_on(rrun: Rrun, place: Place) -> None:
    options = (*place, "--setup", "mkdir data; echo clean >data/a; echo clean >data/b")
    keep(rrun, "echo dirty >data/a; rm data/b; touch data/c", *options)
    assert keep(rrun, "cat data/*", *options).out == "clean\nclean\n"


def test_secrets_are_not_stored_with_it_and_each_run_gets_its_own(
    rrun: Rrun, place: Place, request: pytest.FixtureRequest
) -> None:
    options = (*place, "--secret", "TOKEN", "--env-file", ".env", "--setup", 'export URL="https://$TOKEN@hub" PLAIN=1')
    mark = secrets.token_hex(8)
    for number in "12":
        rrun.env["TOKEN"] = f"t{number}{mark}"
        rrun.write(".env", f"KEY=k{number}{mark}\n")
        seen = keep(rrun, 'echo "$TOKEN $KEY $URL $PLAIN" | tr a-f A-F', *options).out
        assert seen.lower() == f"t{number}{mark} k{number}{mark} https://t{number}{mark}@hub 1\n"

    assert files_holding(rrun.home.parent, mark) == [rrun.project / ".env"]
    if place:
        host: lab.Host = request.getfixturevalue("ssh_host").host
        assert host.shell(f"grep -rlsF -D skip {mark} /home /tmp /run /var/lib/docker/containers").stdout == ""
        assert mark not in str(host.docker_calls())
