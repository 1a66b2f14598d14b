#include "cli/context/invocation.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "job/values.hpp"
#include "request/job_file.hpp"
#include "text/text_file.hpp"

namespace rrun::cli {

std::string Invocation::value(std::string_view flag) const {
  const auto last = std::find_if(flags.rbegin(), flags.rend(), [&](const auto& given) { return given.first == flag; });
  return last == flags.rend() ? "" : last->second;
}

bool Invocation::is_on(std::string_view flag) const { return !value(flag).empty() && checked::boolean(value(flag)); }

Settings users_own_settings() {
  const std::string folder = environment_value("XDG_CONFIG_HOME").value_or("~/.config");
  const fs::path file = resolve_path(folder, "/") / "rrun/config.yaml";
  return path_exists(file) ? parse_config_file(read_text_file(file), printable(file.native()), fs::current_path())
                           : Settings();
}

Words notify_urls(const Invocation& invocation) {
  Settings settings = users_own_settings();
  for (const auto& [flag, value] : invocation.flags) {
    if (flag == "--notify") settings.push_back({"notify", value});
  }
  return notify_urls(settings);
}

Words notify_urls(const Settings& settings) try {
  Words urls;
  for (const Setting& setting : settings) {
    if (setting.key == "notify" && setting.target.empty()) add_once(urls, checked::hook_url(setting.value));
  }
  return urls;
} catch (const Error& error) {
  throw Error(fmt::format("--notify: {}", error.what()), error.cure());
}

Settings gather_settings(const Invocation& invocation) {
  const auto is_of_a_stage = [](const Setting& setting) { return setting.stage > 0; };
  std::error_code gone;
  const fs::path here = fs::current_path(gone);
  if (gone) throw Error("cannot find the current folder: " + gone.message(), "If it was replaced, `cd` into it again.");
  std::string file = invocation.value("--file");
  if (file.empty() && path_exists(kDefaultJobFile)) file = kDefaultJobFile;
  if (file.empty() && path_exists("rrun.yml"))
    throw Error("there is an rrun.yml here, but the job file is called rrun.yaml", "Rename it, or give -f rrun.yml.");
  Settings settings = users_own_settings();
  if (!file.empty()) {
    std::error_code unreadable;
    const fs::path folder = fs::is_regular_file(file, unreadable) ? resolve_path(file, here).parent_path() : here;
    append(settings, parse_job_file(read_text_file(file), printable(file), folder));
  }
  if (const std::string overlay = invocation.value("--overlay"); !overlay.empty()) {
    const std::string text = read_text_file(overlay);
    // The program that was to write it may have died, and the job would run without its limits.
    if (text.empty()) throw Error("the overlay is empty", "Write {} for one that changes nothing.");
    const Settings more = parse_job_file(text, printable(overlay), here);
    if (std::ranges::any_of(more, is_of_a_stage)) std::erase_if(settings, is_of_a_stage);
    for (const Setting& setting : more) {
      settings.push_back({setting.key, setting.value, setting.key == kScriptKey ? "command" : setting.key, here, false,
                          setting.stage});
    }
  }
  for (const auto& [flag, value] : invocation.flags) {
    const std::string key = replace_all(flag.substr(2), "-", "_");
    if (find_option(key) != nullptr) settings.push_back({key, value, flag, here});
  }
  for (const std::string& word : invocation.job_command)
    settings.push_back({std::string(kCommandKey), word, "the command", here});
  // A command that is given here takes the place of the file's stages.
  const auto is_given_command = [](const Setting& setting) {
    return !setting.from_file && setting.stage == 0 && is_one_of(setting.key, {kCommandKey, kScriptKey});
  };
  if (std::ranges::any_of(settings, is_given_command))
    std::erase_if(settings, [](const Setting& setting) { return setting.from_file && setting.stage > 0; });
  return settings;
}

}  // namespace rrun::cli
