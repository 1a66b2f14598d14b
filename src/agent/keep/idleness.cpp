#include "agent/keep/idleness.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "accel/usage.hpp"
#include "base/files.hpp"

namespace rrun::agent {
namespace {

// When it was last read or written; long ago if it is missing.
Instant last_use_of(const fs::path& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  const auto instant = [](const timespec& time) {
    return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
  };
  return S_ISCHR(status.st_mode) ? std::max(instant(status.st_atim), instant(status.st_mtim)) : instant(status.st_mtim);
}

Instant last_use_by_guests(const RunFolder& holder) {
  Instant last;
  for (const auto& item : fs::directory_iterator(holder.root.parent_path())) {
    const RunFolder guest{item.path()};
    if (guest.root == holder.root) continue;
    if (file_lock::is_held(guest.keeper_lock())) return now();
    last = std::max(last, last_use_of(guest.state_file()));  // written every second while its client is there
  }
  return std::max(last, last_use_of(holder.root.parent_path()));
}

bool has_working_device(const wire::Start& start) {
  const auto usage = measure_devices(start.vendor, [](const Words& tool) { return run_to_end({tool}, 10s); });
  return std::ranges::any_of(usage, [&](const DeviceUsage& each) {
    return each.is_working() && std::ranges::count(start.devices, each.index) > 0;
  });
}

// The job itself reports on what runs inside its container. Logins to an instance are outside it.
Instant last_use_by_people(const RunFolder& folder, const wire::Start& start, const RunState& state,
                           const Sampler& sampler) {
  Instant last = std::max(last_use_of(folder.activity()), sampler.devices_last_seen_idle_since().value_or(Instant()));
  std::error_code none;
  for (const auto& terminal :
       state.terms.may_install ? fs::directory_iterator("/dev/pts", none) : fs::directory_iterator()) {
    if (terminal.path().filename() != "ptmx") last = std::max(last, last_use_of(terminal));
  }
  if (now() < last + state.terms.idle_timeout || start.devices.empty() || !has_working_device(start)) return last;
  note_activity(folder);
  return now();
}

}  // namespace

std::optional<Instant> idle_since(const RunFolder& folder, const wire::Start& start, const RunState& state,
                                  const Sampler& sampler) {
  if (!path_exists(folder.job_pid())) return std::nullopt;  // --setup is still running
  const std::optional<Instant> since = start.role == wire::Role::kJob ? sampler.devices_last_seen_idle_since()
                                       : start.role == wire::Role::kDev
                                           ? last_use_by_people(folder, start, state, sampler)
                                           : last_use_by_guests(folder);
  return since ? std::optional(std::max(*since, last_use_of(folder.job_pid()))) : std::nullopt;
}

void note_activity(const RunFolder& folder) {
  const Fd file = try_open_file(folder.activity(), O_WRONLY | O_CREAT);
  ::fchmod(file.get(), 0666);
  ::futimens(file.get(), nullptr);
}

}  // namespace rrun::agent
