#include "base/environment.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"

#ifdef __APPLE__
#include <mach-o/dyld.h>
extern char** environ;
#endif

namespace rrun {

namespace fs = std::filesystem;

Variables current_environment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const Assignment variable = split_assignment(*entry);
    variables.emplace(variable.name, variable.value.value_or(""));
  }
  return variables;
}

Variables variables_in(const Words& assignments) {
  Variables variables;
  for (const Assignment& each : each_of(assignments, split_assignment)) variables[each.name] = each.value.value_or("");
  return variables;
}

std::optional<std::string> environment_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

fs::path home_folder() {
  if (const auto home = environment_value("HOME")) return *home;
  throw Error("the home folder is unknown, because HOME is not set", "Set HOME.");
}

fs::path resolve_path(const std::string& path, const fs::path& relative_to) {
  const bool in_home = path == "~" || path.starts_with("~/");
  const fs::path full = in_home ? fs::path(home_folder().native() + path.substr(1)) : relative_to / path;
  const fs::path normal = fs::absolute(full).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// After an upgrade has replaced the file, its successor at the same path serves as well.
std::string host_name() {
  utsname system{};
  ::uname(&system);
  return static_cast<const char*>(system.nodename);
}

std::filesystem::path own_executable() {
#ifdef __APPLE__
  std::array<char, 4096> path{};
  auto size = static_cast<uint32_t>(path.size());
  _NSGetExecutablePath(path.data(), &size);
  return fs::absolute(path.data());
#else
  return replace_all(fs::read_symlink("/proc/self/exe").native(), " (deleted)", "");
#endif
}

}  // namespace rrun
