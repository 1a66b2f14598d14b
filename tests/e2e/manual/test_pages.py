"""The commands of the README, the tutorial and the guides work as they are written."""

import contextlib
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import lab
from e2e.harness import ROOT, Rrun
from e2e.manual.pages import USER_PAGES, follow, gpu_box, steps_of
from e2e.project.support import INSTALLERS, write_config
from lab import registry
from lab.hook import Hook
from lab.index import Index
from lab.status_tools import Nvidia

TRAIN = Path(__file__).with_name("train.py").read_text()
STAND_INS = {"train.py": TRAIN, "requirements.txt": "tiny\n"}
WITH_DOCKER = ("README", "tutorial", "migrating")  # The others get instances that boot faster.
# The real one is in tests/examples. As `python -m torch.distributed.run`, this starts each rank's command.
TORCHRUN = """import os, subprocess, sys
options = dict(word.partition("=")[::2] for word in sys.argv[1:7])
ranks = [str(rank) for rank in range(int(options["--nproc_per_node"]))]
sys.exit(max(subprocess.call(sys.argv[7:], env=os.environ | {"RANK": rank, "LOCAL_RANK": rank}) for rank in ranks))
"""


@pytest.fixture
def images_with_python(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("pytorch/pytorch", "library/python"):
        monkeypatch.setitem(registry.LAYERS, name, registry.LAYERS["lab/python"])


def write_project(rrun: Rrun) -> None:
    for name in ("train.py", "evaluate.py"):
        rrun.write(name, TRAIN)
    rrun.write("prepare.py", 'open("rows.txt", "w").close()')
    rrun.write("requirements.txt", "tiny\n")
    rrun.write("data/rows.csv", "a,b\n")
    rrun.write("Dockerfile", 'FROM lab/python\nCOPY train.py /\nCMD ["python3", "/train.py"]\n')
    rrun.write(".env", "WANDB_API_KEY=value\n")
    rrun.write("torch/distributed/run.py", TORCHRUN)
    shutil.copytree(ROOT / "examples/digits", rrun.project / "examples/digits")


def set_up_account(rrun: Rrun, account: lab.Account, text: str) -> None:
    """What takes time is made only for the pages that speak of it."""
    if "s3://" in text:
        account.boto("s3").put_object(Bucket=account.add_bucket("my-bucket"), Key="data/rows.csv", Body=b"a,b\n")
        account.add_instance_profile("trainer")
        account.add_aws_cli()
    if "--store auto" in text:
        account.add_aws_cli()
    if "$SUBNET" in text:
        rrun.env["SUBNET"] = account.add_subnet(routed=False)
        account.add_connect_endpoint(rrun.env["SUBNET"])
    if "--jupyter" in text:
        account.share_folder(Path(sys.prefix))
        account.add_file("/usr/local/bin/jupyter-lab", f'#!/bin/sh\nexec {sys.prefix}/bin/jupyter-lab "$@"\n')


@pytest.mark.account(kind="light")
@pytest.mark.parametrize("page", [page for page in USER_PAGES if steps_of(page, {})], ids=lambda page: page.stem)
@pytest.mark.usefixtures("images_with_python")
def test_a_page_can_be_followed(
    page: Path, rrun: Rrun, account: lab.Account, index: Index, request: pytest.FixtureRequest
) -> None:
    tmp_path = request.getfixturevalue("tmp_path")
    defaults = f"defaults:\n  env: {json.dumps(index.env)}\n"
    if page.stem in WITH_DOCKER:
        account.settings.kind = "booted"
    elif page.stem != "kubernetes":
        defaults += "  image: none\n"
    write_config(rrun, defaults)
    steps = [replace(step, script=step.script.replace("defaults:\n", defaults)) for step in steps_of(page, STAND_INS)]
    text = "\n".join(step.script for step in steps)

    def prepare(host: lab.Host) -> None:
        host.disk.share(INSTALLERS)
        host.path("/root").chmod(0o755)  # What is shared may lie below it.
        host.write("/usr/local/bin/uv", f'#!/bin/sh\nexec {INSTALLERS}/uv "$@"\n', 0o755)
        host.write("/usr/local/bin/python", '#!/bin/sh\nexec python3 "$@"\n', 0o755)
        host.write("/home/ubuntu/venv/bin/activate", "", 0o644)

    write_project(rrun)
    set_up_account(rrun, account, text)
    account.before_boot(prepare)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to("/usr/bin/python3")
    path = f"{tmp_path}/bin:{INSTALLERS}:{account.env['PATH']}"
    rrun.env |= {"PATH": path, "HF_TOKEN": "value", "BUILD_ID": tmp_path.name}
    if "--on slurm://login" in text:
        for node in request.getfixturevalue("cluster").nodes.values():
            node.write("/usr/local/bin/python", '#!/bin/sh\nexec python3 "$@"\n', 0o755)
    if "--on k8s" in text:
        request.getfixturevalue("kube")
        request.getfixturevalue("monkeypatch").setitem(registry.LAYERS, "library/python", registry.LAYERS["lab/pip"])
    with contextlib.ExitStack() as stack:
        if "--on ssh://gpu-box" in text:
            box = stack.enter_context(gpu_box(prepare))
            if "--devices" in text:
                box.host.write(Nvidia.path, Nvidia(4).script(), 0o755)
        rrun.env["WEBHOOK_URL"] = stack.enter_context(Hook()).url
        follow(rrun, steps)
    lab.wait_until(lambda: not account.billing(), what="all instances to end")
