"""--controller ssh://HOST, for jobs on that host and on EC2."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MODEL, gate, on, open_gate, sh, until
from e2e.series.support import outputs


def test_a_sweep_on_the_host_itself_goes_on(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    host = f"ssh://{ssh_host.alias}"
    tell = 'echo "{n} $TOKEN ${CUDA_VISIBLE_DEVICES-unset}"; env | grep CARRIED'
    script = f"{gate('sweep')}; {tell}; touch /dev/shm/{{n}} {{n}}"
    rrun.env["TOKEN"] = "secret"
    sweep = rrun.detach("--on", host, "--controller", host, "--secret", "TOKEN", "--matrix", "n=a,b,c", *sh(script))
    rrun.die()
    open_gate(ssh_host.host, "sweep")
    until(lambda: ssh_host.ssh("rm /dev/shm/c").returncode == 0, "the last trial")
    assert rrun.json("wait", sweep, "--wait-cleanup")["state"] == "succeeded"
    assert rrun.results().keys() == {"trial-1/a", "trial-2/b", "trial-3/c"}
    assert outputs(rrun) == [f"{n} secret unset\n" for n in "abc"]
    assert ssh_host.ssh("ls -A .rrun/runs .rrun/workspaces | grep -v -e : -e ^$").stdout == ""


@pytest.mark.account(kind="light")
def test_it_launches_instances_with_its_own_keys(rrun: Rrun, account: lab.Account) -> None:
    keys = account.add_user("the-host")
    with lab.SshHost(docker=False) as box:
        credentials = f"[default]\naws_access_key_id={keys.access_key}\naws_secret_access_key={keys.secret_key}\n"
        box.host.write("/home/ubuntu/.aws/credentials", credentials)
        rrun.run("launch", *on(), "--controller", f"ssh://{box.alias}", "--wait-cleanup", *sh("echo weights >model"))
    assert rrun.results() == MODEL
    assert {call.arn for call in account.calls if call.action.startswith(("Run", "Terminate"))} == {keys.arn}
    assert account.machines[0].launch.tags["rrun:owner"] == account.keys.arn
    assert account.leftovers() == []


@pytest.mark.account(kind="light")
@pytest.mark.parametrize("more", [(), ("--matrix", "n=1,2")])
def test_without_keys_it_says_so_at_once(rrun: Rrun, account: lab.Account, more: tuple[str, ...]) -> None:
    with lab.SshHost(docker=False) as box:
        launch = rrun.run("launch", *on(), "--controller", f"ssh://{box.alias}", *more, *sh("echo {n}"), status=125)
    assert f"the controller on ssh://{box.alias} has ended: no AWS credentials" in launch.err
    assert account.machines == []
