"""After a failure, the known cause and its cure appear under the log."""

import pytest

from e2e.devices.boxes import LocalBox, assert_matches
from e2e.harness import Result, Rrun
from e2e.launch.helpers import assert_says

STATUS_8 = "RuntimeError: synStatus=8 [Device not found] Device acquire failed."
STATUS_26 = "RuntimeError: synStatus=26 [Generice failure] Device acquire failed."
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
HOLDER, RESET, BATCH = "hold|other process", "reset", "smaller batch|batch size"
# For each cause: what a job prints, and a pattern for the advice.
CAUSES = {
    "old_acquire": ("RuntimeError: Device acquire failed.", HOLDER),
    "status_8": (STATUS_8, HOLDER),
    "already_acquired": (f"Device 3 is already acquired by PID 4242\n{STATUS_8}", HOLDER),
    "none_to_allocate": ("No available device to allocate", HOLDER),
    "too_many_ranks": ("AssertionError: There is not enough devices available for training", "rank"),
    "no_cards": ("RuntimeError: No devices found.", "runtime"),
    "wrong_module": (f"Invalid HABANA_VISIBLE_MODULES\n{STATUS_8}", "module"),
    "other_release": (f"Warning: SynapseAI v1.10.0 was found, but the driver version is v1.4.0\n{STATUS_8}", "image"),
    "driver_not_loaded": ("habanalabs driver is not loaded or no AIPs available, aborting...", "modprobe habanalabs"),
    "no_rdma": (f"[hcl] ibv initialization failed\n{STATUS_26}", "ib_uverbs"),
    "status_26": (STATUS_26, RESET),
    "status_26_bare": ("RuntimeError: synStatus 26 Device acquire failed.", RESET),
    "status_17": ("RuntimeError: synStatus=17 [Device reset] Device acquire failed.", RESET),
    "unusable_card": ("habanalabs hl0: Device is NOT usable", RESET),
    "second_acquire": (
        "RuntimeError: synStatus=20 [Device already acquired] Device acquire failed.",
        "one card|one dev",
    ),
    "graph_compile": ("RuntimeError: Graph compile failed. synStatus=synStatus 26 [Generic failure].", "LAZY_MODE"),
    "node_create": ("RuntimeError: synNodeCreateWithId failed for node: concat with synStatus 26", "LAZY_MODE"),
    "gaudi_memory": ("FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed for size::268435456 (256)MB", BATCH),
    "cuda_memory": (OUT_OF_MEMORY, BATCH),
    "hip_memory": ("torch.OutOfMemoryError: HIP out of memory.", BATCH),
    "bus_error": ("RuntimeError: DataLoader worker (pid 81) is killed by signal: Bus error.", "--ipc|--shm-size"),
    "shared_memory": ("This might be caused by insufficient shared memory (shm).", "--ipc|--shm-size"),
    "nvml": ("Failed to initialize NVML: Driver/library version mismatch", "reboot"),
    "cuda_too_new": ("CUDA driver version is insufficient for CUDA runtime version", "image"),
    "driver_too_old": ("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).", "image"),
    "no_toolkit": ('could not select device driver "" with capabilities: [[gpu]].', "install"),
    "no_runtime": ("docker: Error response from daemon: unknown or invalid runtime name: habana.", "install"),
    "torch_replaced": (
        "Error: Compile-time major/minor PyTorch version 2.6 differs from run-time 2.9.",
        "requirements",
    ),
    "torch_not_lazy": ("AssertionError: PyTorch version 2.9.1+cu128 is not supported in Lazy mode", "requirements"),
    "neuron_cores": ("NRT:nrt_allocate_neuron_cores Logical Neuron Core(s) not available - Requested:2", HOLDER),
    "nccl_watchdog": ("[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)", "earliest|first"),
    "no_master": ("[c10d] The client socket has timed out after 900s while trying to connect", "firewall"),
    "hccl_no_master": ("[HCL] Connect to server ended with timeout", "firewall"),
    "no_scale_out": ("[HCL] Scale-out is not available", "HCCL_OVER_OFI|libfabric|EFA"),
    "libfabric": ("[HCL] Libfabric init failed", "HCCL_OVER_OFI|libfabric|EFA"),
    "disk_full": ("OSError: [Errno 28] No space left on device", "checkpoint"),
    "torn_checkpoint": ("RuntimeError: PytorchStreamWriter failed writing file data/3: file write failed", "disk"),
    "mpi_slots": ("There are not enough slots available in the system to satisfy the 8", "--launcher|oversubscribe"),
    "mpi_root": ("mpirun has detected an attempt to run as root.", "--launcher|allow-run-as-root"),
    "mpi_5": ("The specified rank-by directive is not recognized:", "--launcher|slot"),
}


def fail_with(box: LocalBox, log: str, status: int = 1, redirect: str = ">&2") -> Result:
    box.rrun.write("log", f"epoch 1\n{log}\nexiting\n")
    return box.sh(f"cat log {redirect}; exit {status}", status=status)


def advice(rrun: Rrun) -> list[str]:
    return [f"{finding['cause']} {finding['cure']}" for finding in rrun.show()["diagnosis"]]


@pytest.mark.parametrize(("log", "pattern"), CAUSES.values(), ids=CAUSES)
def test_each_known_cause_is_explained_with_its_cure(rrun: Rrun, local: LocalBox, log: str, pattern: str) -> None:
    under_the_log = fail_with(local, log).err.partition("exiting\n")[2]
    first = rrun.show()["diagnosis"][0]
    assert first["cure"]
    assert_says(under_the_log, first["cause"], first["cure"])
    assert_matches(f"{first['cause']} {first['cure']}", pattern)


def test_a_compile_failure_is_not_taken_for_a_faulty_card(rrun: Rrun, local: LocalBox) -> None:
    fail_with(local, "RuntimeError: Graph compile failed. synStatus=26 [Generic failure].")
    assert [RESET in text for text in advice(rrun)] == [False]


def test_a_cause_that_every_rank_prints_is_explained_once(rrun: Rrun, local: LocalBox) -> None:
    fail_with(local, "\n".join([OUT_OF_MEMORY] * 8), redirect="")
    assert len(advice(rrun)) == 1
    assert rrun.show()["diagnosis"][0]["cure"] in rrun.run("show", "last").out


def test_a_cause_is_found_far_above_the_end_and_across_two_writes(rrun: Rrun, local: LocalBox) -> None:
    local.sh("printf 'CUDA out '; sleep 0.2; echo 'of memory'; yes 'File x.py' | head -n 20000; exit 1", status=1)
    assert_matches(advice(rrun)[0], BATCH)


def test_a_killed_job_is_told_of_host_memory(rrun: Rrun, local: LocalBox) -> None:
    local.sh("kill -KILL $$", status=137)
    assert_matches(advice(rrun)[0], "memory")


def test_a_job_that_rrun_itself_killed_gets_no_diagnosis(rrun: Rrun, local: LocalBox) -> None:
    run = rrun.detach("--grace", "0s", "--", "sh", "-c", "trap '' TERM; echo ready; sleep 600")
    rrun.wait_for_output("ready")
    rrun.run("cancel", run)
    assert (rrun.show()["state"], advice(rrun)) == ("cancelled", [])


def test_a_job_that_recovers_gets_no_diagnosis(rrun: Rrun, local: LocalBox) -> None:
    fail_with(local, f"{OUT_OF_MEMORY}\n{STATUS_8}", status=0)
    assert advice(rrun) == []


@pytest.mark.parametrize("log", ["[box:00042] Read -1, expected 4096, errno = 1", "KeyError: 'label'"])
def test_harmless_noise_and_ordinary_errors_get_no_diagnosis(rrun: Rrun, local: LocalBox, log: str) -> None:
    fail_with(local, log)
    assert (advice(rrun), rrun.show()["failed_rank"]) == ([], None)
