#include "agent/slurm/node_setting.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "accel/limits.hpp"
#include "accel/vendor.hpp"
#include "base/files.hpp"

namespace rrun::agent::slurm {
namespace {

// How the series has ended, if it has with this job. Only one job gets that answer.
std::optional<wire::JobStatus> end_of_series(const JobFolder& folder, const wire::Submit& submit,
                                             const wire::JobStatus& job) {
  const JobFolder series = folder.neighbour(submit.series);
  if (submit.is_stage) return !job.has_succeeded() || submit.series_ends_with == 1 ? std::optional(job) : std::nullopt;
  open_file(series.endings() / (folder.run_id() + (job.has_succeeded() || !job.why_behind.empty() ? "" : ".failed")),
            O_WRONLY | O_CREAT);
  const std::vector<fs::path> ended = items_in(series.endings());
  if (ended.size() != submit.series_ends_with || ::mkdir((series.root / "all-ended").c_str(), 0700) != 0)
    return std::nullopt;
  const bool has_failed = std::ranges::any_of(ended, [](const fs::path& mark) { return mark.has_extension(); });
  return wire::JobStatus{.phase = wire::Phase::kEnded, .exit_code = has_failed ? 1 : 0};
}

// It is if it says so once more, or takes the results.
bool is_attended(const std::vector<JobFolder>& folders, const CancelCheck& keep_alive) {
  for (const Instant since = now();; pause(1s, keep_alive)) {
    Instant seen_at;
    for (const JobFolder& folder : folders) {
      const std::optional<RunState> state = RunStateFile(folder).read_if_any();
      if (state && state->terms.client_notifies) seen_at = std::max(seen_at, state->client_seen_at);
    }
    if (seen_at > since) return true;
    if (now() > seen_at + 2 * kHeartbeat + 2s) return false;
  }
}

}  // namespace

void forget_the_step() {
  for (const auto& [name, value] : current_environment()) {
    const bool is_of_step = name.starts_with("SLURM_STEP") || name.starts_with("SLURM_CPU_BIND") ||
                            name.starts_with("PMI") || name.starts_with("SLURM_SRUN_") ||
                            name.starts_with("SLURM_PMI") ||
                            is_one_of(name, {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE",
                                             "SLURM_TASKS_PER_NODE", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS",
                                             "SLURM_TASK_PID", "SLURM_MPI_TYPE", "SLURM_DISTRIBUTION"});
    if (is_of_step) ::unsetenv(name.c_str());
  }
}

Inventory fit_to_node(wire::Start& start) {
  const Variables own = current_environment();
  Variables granted = limits_among(own);
  for (const auto& limit : limits_among(start.variables)) start.variables.erase(limit.first);
  // Where control groups do not confine a job, only this keeps it off other people's devices.
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    if (start.devices.empty() && !own.contains("SLURM_JOB_GPUS")) granted[name] = "";
  }
  start.variables.insert(granted.begin(), granted.end());
  for (const auto& variable : own) {
    if (variable.first.starts_with("SLURM") || variable.first == "TMPDIR") start.variables.insert(variable);
  }
  start.variables.insert({{"SLURM_OVERLAP", "1"},
                          {"OMPI_MCA_ras", "^slurm"},
                          {"PRTE_MCA_ras", "^slurm"},
                          {"OMPI_MCA_plm", "^slurm"},
                          {"PRTE_MCA_plm", "^slurm"}});
  if (start.devices.empty()) return {};
  Inventory inventory = confined(survey_machine([](const Words& tool) { return run_to_end({tool}, 60s); }), granted);
  if (inventory.devices.empty()) return {};
  start.variables["RRUN_ACCELERATOR"] = start.vendor = inventory.vendor;
  start.devices = each_of(inventory.devices, &Device::index);
  return inventory;
}

bool notify_unless_attended(const Notifier& notifier, const JobFolder& folder, const wire::Submit& submit,
                            const RunState& state, const CancelCheck& keep_alive) {
  if (!notifier.is_wanted()) return false;
  const std::optional<wire::JobStatus> of_series =
      submit.series.empty() ? std::nullopt : end_of_series(folder, submit, state.job);
  if (!submit.series.empty() && !of_series) return false;
  std::vector<JobFolder> folders = {folder};
  if (of_series) folders.push_back(folder.neighbour(submit.series));
  return (state.role == wire::Role::kDev || !is_attended(folders, keep_alive)) &&
         notifier.tell_of_end(state, of_series);
}

}  // namespace rrun::agent::slurm
