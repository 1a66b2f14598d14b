#include "accel/diagnosis.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rrun {
namespace {

struct KnownCause {
  std::vector<std::string_view> signs;
  const char* cause;
  const char* cure;
  bool is_fallback = false;  // a symptom of many causes, named only if none of them is
};

std::vector<KnownCause> known_causes() {
  return {
      // Gaudi
      {{"already acquired by PID", "No available device to allocate"},
       "Another process holds a Gaudi card.",
       "`rrun doctor --on HOST` names it: stop it (often a notebook kernel), or use fewer --devices."},
      {{"There is not enough devices"},
       "There are more ranks than free Gaudi cards.",
       "Use one rank per card (--procs), and only one launcher."},
      {{"No devices found.", "HABANA_RUNTIME_ERROR"},
       "The container has no Gaudi cards.",
       "It needs the habana runtime and HABANA_VISIBLE_DEVICES: leave --runtime-args out, and check the runtime on the "
       "host."},
      {{"Invalid HABANA_VISIBLE_MODULES"},
       "The job asked for a Gaudi module that is not mounted.",
       "Leave HABANA_VISIBLE_MODULES to rrun, and choose cards with --devices."},
      {{"but the driver version is"}, "The Gaudi driver and the image are of different releases.", "Use --image auto."},
      {{"habanalabs driver is not loaded"},
       "The Gaudi driver is not loaded, as often after a kernel update.",
       "On the host, rebuild habanalabs-dkms and run: sudo modprobe habanalabs"},
      {{"ibv initialization failed"},
       "The RDMA layer that Gaudi 2 and 3 need is missing.",
       "Use the habana runtime, and on the host load the modules ib_uverbs and habanalabs_ib."},
      {{"Device is NOT usable", "synStatus=17", "synStatus 17"},
       "A Gaudi card is resetting after the last job, or is faulty.",
       "Wait and retry; then reset it (sudo hl-smi -r -i BUS_ID); then replace the host."},
      {{"synStatus=20", "Device already acquired"},
       "A Gaudi card was acquired twice, or is occupied.",
       "Use one card per process; `rrun doctor --on HOST` names other holders."},
      {{"Graph compile failed", "synNodeCreateWithId failed"},
       "Gaudi could not compile the model; the cards are fine.",
       "Check the model's operations, and that PT_HPU_LAZY_MODE suits the script."},
      {{"Compile-time major/minor PyTorch version", "is not supported in Lazy mode"},
       "pip has replaced Gaudi's own torch.",
       "Drop torch from the requirements."},
      {{"eager mode should be enabled using PT_HPU_LAZY_MODE=0"},
       "The script wants Gaudi's eager mode, and lazy mode is set.",
       "Add --env PT_HPU_LAZY_MODE=0."},
      {{"Scale-out is not available", "Libfabric init failed"},
       "HCCL has no path between the nodes.",
       "Give it libfabric over the host's network (--env HCCL_OVER_OFI=1, with hccl_ofi_wrapper in the image), or "
       "EFA."},
      {{"failure] Device acquire failed"},  // status 26, however it is spelled
       "A Gaudi card could not be acquired, as when it is resetting after the last job, or is faulty.",
       "Wait and retry; then reset it (sudo hl-smi -r -i BUS_ID); then replace the host.",
       true},
      {{"Device acquire failed"},
       "No Gaudi card could be acquired: another process holds it, there are more ranks than cards, driver and image "
       "differ, or it is resetting.",
       "Run `rrun doctor --on HOST`, and retry. For details add --env ENABLE_CONSOLE=true --env LOG_LEVEL_ALL=4.",
       true},

      // Any machine
      {{"PT_DEVMEM Allocation failed", "CUDA out of memory", "HIP out of memory"},
       "The device's memory is full.",
       "Use a smaller batch, bf16 or gradient checkpointing."},
      {{"is killed by signal: Bus error", "insufficient shared memory (shm)"},
       "Shared memory (/dev/shm) ran out.",
       "Keep rrun's --ipc=host, or give a larger --docker-arg=--shm-size=SIZE; or use fewer loader workers."},
      {{"Driver/library version mismatch"},
       "The NVIDIA driver was updated under its loaded module.",
       "Reboot the host."},
      {{"CUDA driver version is insufficient", "NVIDIA driver on your system is too old"},
       "The image is too new for the NVIDIA driver.",
       "Use --image auto, or update the driver."},
      {{"no kernel image is available", "is not compatible with the current PyTorch installation"},
       "This build of torch has no code for the card.",
       "Use --image auto, or a torch for the card: CUDA 12.6 for a V100 or older, 12.8 or newer for Blackwell."},
      {{"Error 802", "system not yet initialized"},
       "The switches between the cards are not set up.",
       "On the host, install and start nvidia-fabricmanager in the driver's version."},
      {{"Failed to initialize NVML: Unknown Error"},
       "The container has lost its cards, as it can when systemd reloads its units.",
       "Launch again. Docker 29.2 or newer with the NVIDIA Container Toolkit 1.18 prevents it."},
      {{"Failed to find C compiler", "No working C++ compiler found", "Python.h: No such file"},
       "torch.compile or Triton needs a compiler and Python's headers, and one of them is missing.",
       "Use --image auto, or install gcc, g++ and python3-dev with --setup."},
      {{"could not select device driver", "unknown or invalid runtime name", "failed to discover GPU vendor from CDI"},
       "The vendor's container runtime is not installed.",
       "Install it on the host (NVIDIA Container Toolkit, habana-container-runtime), or use --image none."},
      {{"Logical Neuron Core(s) not available"},
       "Another process holds the Neuron cores.",
       "`rrun doctor --on HOST` names it: stop it, or use fewer --procs."},
      {{"Watchdog caught collective operation timeout"},
       "NCCL waited for a rank that was dead or stuck.",
       "Look for the earliest error of any rank."},
      {{"The client socket has timed out after", "Connect to server ended with timeout"},
       "A rank could not reach the master.",
       "Check MASTER_ADDR, its port and the network interface, and that no firewall stands between the nodes."},
      {{"No space left on device", "PytorchStreamWriter failed writing file"},
       "The disk is full; the newest checkpoint is probably broken.",
       "Give a larger --disk, or keep fewer checkpoints."},
      {{"There are not enough slots available", "attempt to run as root", "directive is not recognized"},
       "mpirun refused its options.",
       "Use --launcher mpi. By hand: add --oversubscribe and --allow-run-as-root, and write --rank-by slot."},
  };
}

}  // namespace

std::vector<Diagnosis> diagnose(std::string_view output, int exit_code, bool machine_ran_out_of_memory) {
  std::vector<Diagnosis> found;
  for (const KnownCause& known : known_causes()) {
    const bool shows = std::ranges::any_of(known.signs, [&](std::string_view sign) { return contains(output, sign); });
    if (shows && (found.empty() || !known.is_fallback)) found.push_back({known.cause, known.cure});
  }
  if (exit_code == 137 && machine_ran_out_of_memory) {
    found.push_back({"The machine ran out of host memory, and the kernel killed the job.",
                     "Load less at once, use fewer workers, or take a larger machine."});
  } else if (exit_code == 137) {
    found.push_back({"Something killed the job with SIGKILL; the kernel counted no kill for lack of memory.",
                     "Look for a kill command or a timeout."});
  }
  return found;
}

}  // namespace rrun
