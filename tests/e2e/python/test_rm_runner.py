"""Programs written for rm-runner 0.1.0 run unchanged."""

import inspect
import json
import re
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.python.programs import GAUDI_PROGRAM, add_profile, job_container, run_python
from rm_runner import EC2RemoteRunner


def test_arguments_keep_their_order() -> None:
    keys = ["access_key_id", "secret_access_key", "session_token"]
    constructor = inspect.signature(EC2RemoteRunner).parameters
    assert list(constructor) == ["run_name", "instance_type", "container", *keys, "region", "profile"]
    assert constructor["instance_type"].default == "t3.micro"
    assert list(inspect.signature(EC2RemoteRunner.launch).parameters)[1:] == ["command", "source_dir", "runtime_args"]


@pytest.mark.slow
def test_a_gaudi_program_runs_and_gets_its_summary(account: lab.Account, computer: Rrun) -> None:
    add_profile(computer, "hf-sm", account.keys.env)
    # The default image is BusyBox in the lab, so the program's interpreter comes with the folder.
    computer.write("scripts/train.py", 'echo "$@"; echo weights >model; sleep 2')
    python3 = "printf '#!/bin/sh\\nexec sh \"$@\"' >/bin/python3; chmod +x /bin/python3; "
    result = run_python(computer, GAUDI_PROGRAM.replace('command="', f'command={python3!r} "'))

    output, summary = result.out.splitlines()
    assert output == "--epochs 3"
    summary, shown = json.loads(summary), computer.show()
    times = [summary.pop(key) for key in ("total_time", "startup_time", "exec_time", "terminate_time")]
    assert [type(time) for time in times] == [int] * 4
    assert times[0] == sum(times[1:]) == round(shown["seconds"]["total"])
    assert times[2] >= 2
    assert summary == {"estimated_cost": round(shown["cost_usd"], 2), "exit_code": 0, "results": shown["results"]}
    assert summary["estimated_cost"] > 0
    assert Path(summary["results"], "model").read_text() == "weights\n"
    assert shown["max_time"] is None
    assert not account.leftovers()

    (machine,) = account.machines
    assert machine.launch.type == "dl1.24xlarge"
    assert {"--runtime=habana", "--cap-add=sys_nice", "--network=host", "--ipc=host"} <= set(job_container(machine))
    logged = [re.fullmatch(r"[\d :,-]+ \| (\w+) \| (.*)", line).groups() for line in result.err.splitlines()]
    assert any(shown["instance"]["id"] in message for _, message in logged)
    assert ("INFO", f"Total time:       {times[0]}s") in logged
    assert ("WARNING", "the image has no pip, so the job runs without optimum-habana==1.1.2") in logged


@pytest.mark.slow
def test_optimum_habana_is_installed_before_the_command(account: lab.Account, computer: Rrun) -> None:
    account.add_file("/opt/pip", '#!/bin/sh\necho "$@" >/tmp/pip-was-given\n', 0o755)
    launch = "launch('cat /tmp/pip-was-given', runtime_args='-v /opt/pip:/bin/pip')"
    result = run_python(computer, f"import rm_runner; rm_runner.EC2RemoteRunner(None, 'dl1.24xlarge').{launch}")
    assert result.out == "install --quiet optimum-habana==1.1.2\n"
    assert "--runtime=habana" not in job_container(account.machines[0])


@pytest.mark.account(kind="light")
class TestWithoutDocker:
    RUNNER = "from pathlib import Path; import rm_runner; runner = rm_runner.EC2RemoteRunner(container='none')\n"

    @pytest.fixture(autouse=True)
    def _on_ec2(self, account: lab.Account) -> None:
        pass

    def test_a_failing_job_is_logged_and_does_not_raise(self, computer: Rrun) -> None:
        result = run_python(computer, self.RUNNER + "print(runner.launch('echo a; echo b >&2; echo c; exit 125'))")
        assert re.fullmatch(r"a\nb\nc\n\{.*'exit_code': 125.*\}\n", result.out)
        assert "| ERROR | The job failed with exit code 125." in result.err

    def test_without_a_folder_nothing_is_sent_and_no_job_file_is_read(self, computer: Rrun) -> None:
        computer.write("rrun.yaml", "env: {A: filed}")
        assert run_python(computer, self.RUNNER + "runner.launch('ls -A; echo A=$A')").out == "A=\n"

    def test_what_git_ignores_is_sent_but_earlier_results_are_not(self, computer: Rrun) -> None:
        computer.write(".gitignore", "data/")
        computer.write("data/train.csv")
        result = run_python(computer, self.RUNNER + "runner.launch('find . -type f | sort; touch x', Path())\n" * 2)
        assert result.out == "./.gitignore\n./data/train.csv\n" * 2

    def test_two_runners_work_side_by_side(self, account: lab.Account, computer: Rrun) -> None:
        program = """
            import os
            from concurrent.futures import ThreadPoolExecutor
            from rm_runner import EC2RemoteRunner

            def launch(file):
                return os.listdir(EC2RemoteRunner(container="none").launch(f"touch {file}")["results"])

            print(*ThreadPoolExecutor(2).map(launch, "ab"))
        """
        assert run_python(computer, program).out == "['a'] ['b']\n"
        assert len({run["name"] for run in computer.json("ls")}) == len(account.machines) == 2
        assert not account.leftovers()

    def test_a_refusal_by_aws_raises_and_leaves_nothing(self, account: lab.Account, computer: Rrun) -> None:
        account.faults.append(lab.faults.error("RunInstances", "VcpuLimitExceeded", times=None))
        result = run_python(computer, self.RUNNER + "runner.launch('true')", status=1)
        assert re.search(r"^rrun\S*\.Error: .*quota", result.err, re.MULTILINE)
        assert not account.leftovers()

    def test_the_programs_own_logging_is_respected(self, computer: Rrun) -> None:
        setup = "import logging; logging.basicConfig(level='ERROR', format='%(name)s: %(message).14s')\n"
        result = run_python(computer, setup + self.RUNNER + "runner.launch('false')")
        assert result.err == "rm_runner.ec2_runner: The job failed\n"
