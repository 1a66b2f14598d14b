#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/views/json_views.hpp"
#include "cli/context/settings.hpp"
#include "request/request.hpp"
#include "job/target.hpp"
#include "target/ec2/account_doctor.hpp"
#include "target/host/host_doctor.hpp"

namespace rrun::cli {

namespace {

std::string checks_text(const std::vector<std::pair<std::string, Check>>& checks, bool names_hosts) {
  std::string text;
  for (const auto& [target, check] : checks) {
    const std::string finding =
        replace_all(check.passed ? check.finding : check.finding + "\n" + check.cure, "\n", "\n    ");
    text +=
        fmt::format("{} {}{}: {}\n", check.passed ? "✓" : "✗", names_hosts ? target + " " : "", check.name, finding);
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
  bool names_aws = false;
  for (Setting& setting : settings) {  // with no target, these two say which account to look at
    if (!has_target && is_one_of(setting.key, {"region", "profile"})) names_aws = setting.from_file = true;
  }
  settings.push_back({.key = "no_source", .value = "true", .from_file = true});
  const Job job = build_request(settings, fs::current_path()).job;
  std::vector<std::pair<std::string, Check>> checks;
  for (const std::string& target : is_ec2(job.on) ? Words() : split(job.on, ',')) {
    for (const Check& check : examine_host(job, target, Home::from_environment(), context.checkpoint()))
      checks.emplace_back(target, check);
  }
  if (is_ec2(job.on) || (!has_target && (names_aws || has_aws_settings()))) {
    for (const Check& check : examine_account(job, Home::from_environment(), context.checkpoint()))
      checks.emplace_back(is_ec2(job.on) ? job.on : "aws", check);
  }

  print(
      mask_tokens(context.wants_json() ? checks_json(checks) : checks_text(checks, job.nodes > 1 && !is_ec2(job.on))));
  return std::ranges::all_of(checks, [](const auto& each) { return each.second.passed; }) ? 0 : kExitFailure;
}

}  // namespace rrun::cli
