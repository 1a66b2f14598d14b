#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/context/settings.hpp"
#include "cli/views/json_views.hpp"
#include "request/request.hpp"

namespace rrun::cli {

namespace {

std::string checks_text(const std::vector<Check>& checks, bool names_hosts) {
  std::string text;
  for (const Check& check : checks) {
    const std::string finding =
        replace_all(check.passed ? check.finding : check.finding + "\n" + check.cure, "\n", "\n    ");
    text += fmt::format("{} {}{}: {}\n", check.passed ? "✓" : "✗", names_hosts ? check.place + " " : "", check.name,
                        finding);
  }
  return text;
}

}  // namespace

int doctor_command(Context& context) {
  // The job is checked as a launch would check it, but it needs no command, and nothing is sent.
  Settings settings = {{std::string(kScriptKey), "true", "the default command"}};
  for (const Setting& setting : gather_settings(context.invocation())) settings.push_back(setting);
  std::erase_if(settings, [](const Setting& setting) { return setting.stage > 0 || setting.key == "matrix"; });
  const bool has_target = std::ranges::count(settings, "on", &Setting::key) > 0;
  bool names_account = false;
  for (Setting& setting : settings) {  // with no target, these two say which account to look at
    if (!has_target && is_one_of(setting.key, {"region", "profile"})) names_account = setting.from_file = true;
  }
  settings.push_back({.key = "no_source", .value = "true", .from_file = true});
  const Job job = build_request(settings, fs::current_path()).job;
  std::vector<Check> checks;
  for (const auto& backend : all_backends()) {
    const bool is_likely = !has_target && backend->traits().is_acquired && (names_account || backend->is_set_up());
    if (backend.get() != &backend_for(job.on) && !is_likely) continue;
    std::ranges::move(backend->examine(job, Home::from_environment(), context.cancel_check()),
                      std::back_inserter(checks));
  }

  print(mask_tokens(context.wants_json() ? checks_json(checks)
                                         : checks_text(checks, job.nodes > 1 && !traits_of(job).is_acquired)));
  return std::ranges::all_of(checks, &Check::passed) ? 0 : kExitFailure;
}

}  // namespace rrun::cli
