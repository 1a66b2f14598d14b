#include "agent/os/processes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include <sys/utsname.h>
#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

// The content of /proc/PID/`file` for each process that lets us read it.
std::map<pid_t, std::string> read_for_each_process(const char* file) {
  std::map<pid_t, std::string> contents;
  for (const auto& item : fs::directory_iterator("/proc")) {
    const auto pid = parse_number(item.path().filename().native());
    auto content = pid ? try_read_file(item.path() / file, 8 * kMiB) : std::nullopt;
    if (content) contents[static_cast<pid_t>(*pid)] = std::move(*content);
  }
  return contents;
}

Words fields_of(const std::string& status) { return split(trim(status.substr(status.rfind(')') + 1)), ' '); }

bool appends(pid_t pid, const std::string& descriptor) {
  constexpr std::string_view kLabel = "flags:";
  const std::string facts = read_if_any(fmt::format("/proc/{}/fdinfo/{}", pid, descriptor), kMiB);
  const auto at = facts.find(kLabel);
  return at != std::string::npos && (std::strtol(&facts[at + kLabel.size()], nullptr, 8) & O_APPEND) != 0;
}

}  // namespace

std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const auto& [pid, status] : read_for_each_process("stat")) {
    const Words fields = fields_of(status);
    if (fields.size() > 1) children.emplace(static_cast<pid_t>(parse_number(fields[1]).value_or(0)), pid);
  }
  std::vector<pid_t> found = {::getpid()};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto [first, last] = children.equal_range(found[next]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
    children.erase(first, last);
  }
  found.erase(found.begin());
  return found;
}

std::vector<pid_t> processes_with_variable(const std::string& assignment) {
  const std::string wanted = '\0' + assignment + '\0';
  std::vector<pid_t> found;
  for (const auto& [pid, variables] : read_for_each_process("environ")) {
    if (pid != ::getpid() && contains('\0' + variables, wanted)) found.push_back(pid);
  }
  return found;
}

std::vector<pid_t> processes_holding(const std::string& path) {
  std::vector<pid_t> found;
  if (!path_exists(path)) return found;
  for (const auto& process : read_for_each_process("comm")) {
    std::error_code hidden;
    for (fs::directory_iterator fd("/proc/" + std::to_string(process.first) + "/fd", hidden), end; fd != end;
         fd.increment(hidden)) {
      if (fs::read_symlink(fd->path(), hidden) != path) continue;
      found.push_back(process.first);
      break;
    }
  }
  return found;
}

Words files_being_written(const std::vector<pid_t>& processes, const std::string& root) {
  Words paths;
  for (const pid_t pid : processes) {
    std::error_code gone;
    for (fs::directory_iterator fd(fmt::format("/proc/{}/fd", pid), gone), end; fd != end; fd.increment(gone)) {
      // The link's own mode says how the file was opened.
      const bool writes = (fd->symlink_status(gone).permissions() & fs::perms::owner_write) != fs::perms::none;
      const std::string path = fs::read_symlink(fd->path(), gone);
      if (writes && path.starts_with(root + "/") && !appends(pid, fd->path().filename()))
        paths.push_back(path.substr(root.size() + 1));
    }
  }
  return paths;
}

Words status_fields(pid_t pid) { return fields_of(read_if_any(fmt::format("/proc/{}/stat", pid), kMiB)); }

std::string out_of_memory_count() {
  for (const std::string& line : split(read_if_any("/proc/vmstat", kMiB), '\n')) {
    if (line.starts_with("oom_kill ")) return line;
  }
  return {};
}

std::string own_architecture() {
  utsname system{};
  ::uname(&system);
  return std::string_view(static_cast<const char*>(system.machine)) == "aarch64" ? "arm64" : "x86_64";
}

void signal_all(const std::vector<pid_t>& processes, int signal) {
  for (const pid_t pid : processes) ::kill(pid, signal);
}

}  // namespace rrun::agent
