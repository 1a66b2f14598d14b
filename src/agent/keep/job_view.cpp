#include "agent/keep/job_view.hpp"

#include <sys/stat.h>

#include "agent/keep/keeper.hpp"
#include "agent/state/guard.hpp"
#include "base/files.hpp"
#include "wire/order_marks.hpp"

namespace rrun::agent {
namespace {

// The command's id is written as it begins.
Seconds setup_time(const RunFolder& folder, const wire::JobStatus& job) {
  struct stat status {};
  if (job.phase == wire::Phase::kWaiting || ::stat(folder.job_pid().c_str(), &status) != 0) return 0s;
  return std::max<Seconds>(entry_from_status("", status).changed_at() - job.started_at, 0s);
}

}  // namespace

void JobView::take_over() { wait_for_start_under_way(folder_); }

// The status is read before the sizes.
wire::Report JobView::report() {
  if (!path_exists(folder_.root)) return {.clock = now(), .is_absent = true};
  notice_dead_keeper(folder_);
  const RunState state = RunStateFile(folder_).read();
  const fs::space_info disk = fs::space(folder_.root);
  return {.job = state.job,
          .clock = now(),
          .time_left = stop_time(state).at - now(),
          .stdout_size = size_or_zero(folder_.stdout_spool()),
          .stderr_size = size_or_zero(folder_.stderr_spool()),
          .disk_free = disk.available,
          .disk_size = disk.capacity,
          .powered_off_at = state.terms.guarded ? last_power_off() : std::nullopt,
          .has_spot_notice = state.has_spot_notice,
          .is_set_up = state.role == wire::Role::kDev && path_exists(folder_.job_pid()),
          .samples_size = size_or_zero(folder_.samples()),
          .marks_size = size_or_zero(folder_.marks()) / sizeof(wire::OrderMark) * sizeof(wire::OrderMark),
          .store_problem = state.store_problem,
          .has_notified_of_end = state.has_notified_of_end,
          .revision = state.revision,
          .collector = state.collector,
          .is_collected = state.is_collected,
          .setup_took = setup_time(folder_, state.job),
          .metrics_size = size_or_zero(folder_.metrics())};
}

bool JobView::is_command_running() {
  return state().job.phase == wire::Phase::kRunning && exit_status::read(folder_) == exit_status::kRunning;
}

void JobView::stop() {
  RunStateFile(folder_).update([](RunState& state) { state.cancel_requested = true; });
}

void JobView::kill() {
  stop();
  const RunState before = state();
  for (const Instant deadline = now() + 30s; report().job.phase == wire::Phase::kRunning && now() < deadline;
       pause(100ms))
    kill_remains(folder_, before);
}

}  // namespace rrun::agent
