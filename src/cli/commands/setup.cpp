#include <fcntl.h>

#include <algorithm>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/invocation.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/starter_file.hpp"
#include "job/payload.hpp"
#include "request/job_file.hpp"
#include "request/request.hpp"
#include "transfer/source.hpp"

namespace rrun::cli {
namespace {

constexpr int kDefaultExpiryDays = 30;

// As a launch would, but a job file is also likely to be committed.
void check_for_job_file(const Words& command) {
  Settings settings = {{.key = "no_source", .value = "true"}};
  for (const std::string& word : command) settings.push_back({std::string(kCommandKey), word, "the command"});
  if (without_tokens(build_request(settings, {}).job).had_tokens)
    throw Error("the command holds what looks like a token", "Have it read a variable, and pass that with --secret.");
}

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

int init_command(Context& context) {
  const fs::path path = fs::current_path() / kDefaultJobFile;
  if (path_exists(path))
    throw Error(fmt::format("{} exists already", kDefaultJobFile), "Edit it, or move it away first.");
  const fs::path folder = path.parent_path();
  const Words& command = context.invocation().job_command;
  if (!command.empty()) check_for_job_file(command);
  // A launch would refuse to send these, so they are not searched either.
  const bool is_no_project = folder == "/" || folder == home_folder();
  const Selection files =
      select_files({.source = is_no_project ? "" : folder}, Home::from_environment(), {}, context.cancel_check());
  const Starter starter = suggest_job(folder, files, command);
  write_users_file(path, starter_file(starter), O_EXCL);
  print(context.wants_json() ? path_json(path) : join(starter_lines(starter), "\n") + "\n");
  if (path_exists(Home::from_environment().ledger())) context.ledger();
  return 0;
}

int setup_command(Context& context) {
  const Invocation& invocation = context.invocation();
  const auto backend = std::ranges::find_if(all_backends(), [&](const auto& each) {
    return each->traits().bills && to_lower(each->traits().cloud) == invocation.operand;
  });
  if (backend == all_backends().end()) {
    throw Error(fmt::format("there is no set-up for {}", in_quotes(invocation.operand)),
                fmt::format("There is one: rrun setup {}", to_lower(list_acquiring(&Traits::cloud))));
  }
  std::string days = invocation.value("--expire");
  if (days.size() > 1 && days.ends_with('d')) days.pop_back();
  SetUpWish wish{.expire_days = days.empty() ? kDefaultExpiryDays : checked::count(days, 1, 36'500)};
  wish.replaces_expiry = !days.empty();
  wish.scope = context.search_scope();
  wish.removes = invocation.is_on("--remove");
  if (!wish.scope.also_regions.empty()) wish.scope.region = wish.scope.also_regions.front();  // the user's default
  if (wish.removes && (!days.empty() || invocation.is_on("--template")))
    throw Error("--remove takes neither --expire nor --template", "Leave that out.");
  if (invocation.is_on("--template")) {
    print((*backend)->set_up_template(wish));
    return 0;
  }
  const SetUp set_up = (*backend)->set_up(wish, context.cancel_check());
  print(join(set_up.description, "\n") + "\n");
  const std::optional<bool> consents = context.ask_to_go_on();
  if (!consents.value_or(false))
    throw Error("nothing was changed", consents ? "" : "Give --yes to go on without being asked.");
  print(join(set_up.carry_out(), "\n") + "\n");
  return 0;
}

int doctor_command(Context& context) {
  // The job is checked as a launch would check it, but it needs no command, and nothing is sent.
  Settings settings =
      Settings{{std::string(kScriptKey), "true", "the default command"}} + gather_settings(context.invocation());
  std::erase_if(settings, [](const Setting& setting) { return setting.stage > 0 || setting.key == "matrix"; });
  std::erase_if(settings, [](const Setting& setting) {
    return is_one_of(setting.key, {"deps", "git", "dockerfile", "entrypoint"});
  });
  settings = with_named_target(settings);
  const bool has_target = has(settings, "on", &Setting::key);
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
    append(checks, backend->examine(job, Home::from_environment(), context.cancel_check()));
  }

  print(mask_tokens(context.wants_json() ? checks_json(checks)
                                         : checks_text(checks, job.nodes > 1 && !traits_of(job).counts_nodes())));
  return std::ranges::all_of(checks, &Check::passed) ? 0 : kExitFailure;
}

}  // namespace rrun::cli
