#include "cli/settings.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "job/job_file.hpp"
#include "job/text_file.hpp"

namespace rrun::cli {

Settings gather_settings(const Invocation& invocation) {
  const fs::path here = fs::current_path();
  std::string file = invocation.value("--file");
  if (file.empty() && path_exists(kDefaultJobFile)) file = kDefaultJobFile;
  if (file.empty() && path_exists("rrun.yml")) {
    throw Error("there is an rrun.yml here, but the job file is called rrun.yaml", "Rename it, or give -f rrun.yml.");
  }
  Settings settings;
  if (!file.empty()) {
    std::error_code unreadable;
    const fs::path folder = fs::is_regular_file(file, unreadable) ? resolve_path(file, here).parent_path() : here;
    settings = parse_job_file(read_text_file(file), printable(file), folder);
  }
  if (const std::string overlay = invocation.value("--overlay"); !overlay.empty()) {
    const std::string text = read_text_file(overlay);
    // The program that was to write it may have died, and the job would run without its limits.
    if (text.empty()) throw Error("the overlay is empty", "Write {} for one that changes nothing.");
    for (const Setting& setting : parse_job_file(text, printable(overlay), here)) {
      settings.push_back({setting.key, setting.value, setting.key == kScriptKey ? "command" : setting.key, here});
    }
  }
  for (const auto& [flag, value] : invocation.flags) {
    const std::string key = replace_all(flag.substr(2), "-", "_");
    if (find_option(key) != nullptr) settings.push_back({key, value, flag, here});
  }
  for (const std::string& word : invocation.job_command)
    settings.push_back({std::string(kCommandKey), word, "the command", here});
  return settings;
}

}  // namespace rrun::cli
