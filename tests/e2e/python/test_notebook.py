"""A real Jupyter kernel."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from jupyter_client import BlockingKernelClient, KernelManager

from e2e.harness import Rrun
from e2e.python.programs import wait_for


class Notebook:
    def __init__(self, manager: KernelManager, client: BlockingKernelClient) -> None:
        self.manager, self.client = manager, client

    def start_cell(self, source: str) -> Iterator[dict[str, Any]]:
        """What the cell shows, as it comes."""
        cell = self.client.execute(source)
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") != cell:
                continue
            if message["content"].get("execution_state") == "idle":
                return
            if message["msg_type"] in ("stream", "error", "execute_result"):
                yield message["content"]


@pytest.fixture
def notebook(computer: Rrun, tmp_path: Path) -> Iterator[Notebook]:
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"))
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager.start_kernel(env=computer.env, cwd=computer.project)
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(timeout=120)
    yield Notebook(manager, client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_cell_shows_output_while_the_job_runs(notebook: Notebook, tmp_path: Path) -> None:
    command = f"printf 'époque 1'; {wait_for(tmp_path / 'gate')}; printf warning >&2"
    cell = notebook.start_cell(f"import rrun; rrun.launch({command!r}, quiet=True).state")
    assert next(cell) == {"name": "stdout", "text": "époque 1"}
    (tmp_path / "gate").touch()
    warning, result = cell
    assert (warning, result["data"]) == ({"name": "stderr", "text": "warning"}, {"text/plain": "'succeeded'"})


def test_the_stop_button_cancels_the_job_and_keeps_the_kernel(notebook: Notebook) -> None:
    cell = notebook.start_cell("import rrun; rrun.launch('printf ready; sleep 1000', quiet=True)")
    assert next(cell)["text"] == "ready"
    notebook.manager.interrupt_kernel()
    assert list(cell)[-1]["ename"] == "KeyboardInterrupt"
    (result,) = notebook.start_cell("rrun.get().state")
    assert result["data"] == {"text/plain": "'cancelled'"}
