#include "agent/os/control_group.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun::agent::control_group {
namespace {

// From the innermost outwards. A container may have its own group mounted as the top.
std::vector<fs::path> groups_for(const std::string& controller) {
  std::vector<fs::path> groups;
  for (const std::string& line : split(read_if_any("/proc/self/cgroup", kMiB), '\n')) {
    const Words fields = split(line, ':');
    const bool is_unified = line.starts_with("0::");
    if (fields.size() < 3 || !(is_unified || has(split(fields[1], ','), controller))) continue;
    const std::string top = "/sys/fs/cgroup" + (is_unified ? "" : "/" + controller);
    for (fs::path group = fields[2]; group.has_relative_path(); group = group.parent_path())
      groups.emplace_back(top + group.native());
    groups.emplace_back(top);
  }
  return groups;
}

// With a `label`, from the line that starts with it.
std::optional<double> count_in(const fs::path& file, std::string_view label = "") {
  for (const std::string& line : split(read_if_any(file, kMiB), '\n')) {
    if (line.starts_with(label)) return parse_number(line.substr(label.size()));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Memory> memory(std::uint64_t of_machine) {
  for (const fs::path& group : groups_for("memory")) {
    const bool is_old = path_exists(group / "memory.limit_in_bytes");
    const std::optional<double> limit = count_in(group / (is_old ? "memory.limit_in_bytes" : "memory.max"));
    if (!limit || *limit >= static_cast<double>(of_machine)) continue;
    const double used = count_in(group / (is_old ? "memory.usage_in_bytes" : "memory.current")).value_or(0) -
                        count_in(group / "memory.stat", is_old ? "total_inactive_file " : "inactive_file ").value_or(0);
    return Memory{static_cast<std::uint64_t>(std::max(used, 0.0)), static_cast<std::uint64_t>(*limit)};
  }
  return std::nullopt;
}

std::optional<Seconds> processor_time() {
  for (const fs::path& group : groups_for("cpuacct")) {
    if (const auto nanoseconds = count_in(group / "cpuacct.usage")) return Seconds(*nanoseconds / 1e9);
    if (const auto microseconds = count_in(group / "cpu.stat", "usage_usec ")) return Seconds(*microseconds / 1e6);
  }
  return std::nullopt;
}

std::string out_of_memory_count() {
  for (const fs::path& group : groups_for("memory")) {
    for (const char* file : {"memory.oom_control", "memory.events"}) {
      if (const auto kills = count_in(group / file, "oom_kill ")) return std::to_string(*kills);
    }
  }
  return std::to_string(count_in("/proc/vmstat", "oom_kill ").value_or(0));
}

}  // namespace rrun::agent::control_group
