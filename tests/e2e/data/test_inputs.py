"""--input from this computer, the host, S3 and an earlier run."""

import os
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_only_read, assert_says, refused, sh
from e2e.promises.support import MIB

pytestmark = pytest.mark.account(kind="light")

WORKER = ("--instance-profile", "worker")


def outside(rrun: Rrun, path: str, content: str | bytes) -> Path:
    return rrun.write(f"../{path}", content).resolve()


def received(host: lab.SshHost) -> int:
    return int(host.host.shell("grep eth0: /proc/net/dev").stdout.partition(":")[2].split()[0])


def test_a_folder_and_a_file_arrive_and_are_no_results(rrun: Rrun) -> None:
    outside(rrun, "my data/.gitignore", "*\n")
    outside(rrun, "my data/a/b", "folder\n")
    file = outside(rrun, "weights.bin", "file\n")
    script = 'cd / && cat "$RRUN_INPUT_DATA/a/b" "$RRUN_INPUT_BASE_MODEL"'
    result = sh(rrun, script, "--input", "data=../my data", "--input", f"base_model={file}")
    assert (result.out, rrun.results()) == ("folder\nfile\n", {})


def test_a_path_in_the_source_is_at_its_own_place_although_ignored(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    rrun.write(".gitignore", "/sets\n")
    rrun.write("sets/mnist/train", "digits\n")
    rrun.write("sets/other", "not sent\n")
    rrun.write("rrun.yaml", f"on: ssh://{ssh_host.alias}\nimage: busybox\ninput: {{data: sets/mnist}}\n")
    script = "cat sets/mnist/train $RRUN_INPUT_DATA/train; ls sets; touch sets/mnist/new 2>/dev/null || echo read-only"
    assert sh(rrun, script, "--wait-cleanup").out == "digits\ndigits\nmnist\nread-only\n"
    assert rrun.results() == {}


def test_only_what_changed_is_sent_to_the_same_host_again(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    outside(rrun, "data/large", os.urandom(8 * MIB))
    outside(rrun, "data/small", "first\n")
    stale = outside(rrun, "data/stale", "")

    def launch() -> tuple[str, int]:
        before, options = received(ssh_host), ("--on", f"ssh://{ssh_host.alias}", "--input", "data=../data")
        output = sh(rrun, "cd $RRUN_INPUT_DATA; ls; cat small", *options, "--wait-cleanup").out
        return output, received(ssh_host) - before

    assert launch()[1] > 8 * MIB
    outside(rrun, "data/small", "other\n")
    stale.unlink()
    output, sent = launch()
    assert output == "large\nsmall\nother\n"
    assert sent < MIB


@pytest.mark.parametrize("image", ["none", "busybox"])
def test_a_path_of_the_host_is_used_where_it_is(rrun: Rrun, ssh_host: lab.SshHost, image: str) -> None:
    ssh_host.host.write("/srv/big set/part", "on the host\n")
    options = ("--on", f"ssh://{ssh_host.alias}", "--image", image, "--wait-cleanup")
    assert sh(rrun, 'cat "$RRUN_INPUT_SET/part"', *options, "--input", "set=host:/srv/big set").out == "on the host\n"
    assert ssh_host.host.path("/srv/big set/part").exists()
    result = sh(rrun, "echo ran", *options, "--input", "set=host:/srv/absent", status=125)
    assert result.out == ""
    assert_says(result.err, "/srv/absent")
    assert not ssh_host.host.path("/srv/absent").exists()


def test_an_earlier_runs_results_are_an_input(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "mkdir out; echo trained >out/model", "--name", "pretrain")
    assert sh(rrun, "cat $RRUN_INPUT_BASE/out/model", *BARE_EC2, "--input", "base=run:pretrain").out == "trained\n"
    assert_says(sh(rrun, "true", *BARE_EC2, "--input", "base=run:nonesuch", status=125).err, "nonesuch")
    assert len(account.machines) == 1


@pytest.mark.slow
def test_the_instance_downloads_from_s3_with_its_own_role(rrun: Rrun, account: lab.Account, bucket: str) -> None:
    for key in ("sets/a b/one", "sets/a b/deep/two", "sets/a b-not-this", "model.bin"):
        account.boto("s3").put_object(Bucket=bucket, Key=key, Body=f"{key}\n".encode())
    inputs = ("--input", f"set=s3://{bucket}/sets/a b", "--input", f"model=s3://{bucket}/model.bin")
    script = 'cat "$RRUN_INPUT_MODEL"; cd "$RRUN_INPUT_SET"; find . -type f | sort; cat one'
    assert sh(rrun, script, *BARE_EC2, *WORKER, *inputs).out == "model.bin\n./deep/two\n./one\nsets/a b/one\n"
    assert {call.arn.rpartition("/")[2] for call in account.calls if call.action == "GetObject"} == {"instance-worker"}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["empty", "forbidden"])
def test_s3_that_gives_nothing_stops_the_run(rrun: Rrun, account: lab.Account, bucket: str, fault: str) -> None:
    place = f"s3://{bucket if fault == 'empty' else account.add_bucket()}/typo"
    result = sh(rrun, "echo ran", *BARE_EC2, *WORKER, "--input", f"set={place}", status=125)
    assert result.out == ""
    assert_says(result.err, place)
    assert account.leftovers() == []


def test_bad_inputs_are_refused_before_anything_is_made(rrun: Rrun, account: lab.Account) -> None:
    named = {"d=absent": "absent", "nameless": "NAME=", "d=gs://b/p": "s3://", "d=s3://b/p": "--instance-profile"}
    for text, word in named.items():
        assert_says(refused(rrun, *BARE_EC2, "--input", text, "--", "true"), word)
    assert_only_read(account)


def test_a_big_upload_to_an_accelerator_gets_a_warning_first(rrun: Rrun, account: lab.Account) -> None:
    os.truncate(outside(rrun, "data/large", ""), 1100 * MIB)

    def said(instance_type: str) -> str:
        return rrun.run("launch", "--dry-run", "--on", instance_type, "--input", "d=../data", "--", "true").err

    assert_says(said("g5.xlarge"), "warning", "s3://")
    assert "warning" not in said("t3.micro")
