#include "base/files.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/json_views.hpp"
#include "cli/text_views.hpp"

namespace rrun::cli {
namespace {

constexpr std::uint64_t kLargestJsonLog = 64 * kMiB;

std::string log_for_json(const fs::path& log) {
  if (size_or_zero(log) > kLargestJsonLog) {
    throw Error(fmt::format("the output is over the {} that --json takes", format_size(kLargestJsonLog)),
                "Leave --json out.");
  }
  return try_read_file(log, 2 * kLargestJsonLog).value_or("");
}

}  // namespace

int ls_command(Context& context) {
  std::vector<RunView> views;
  for (RunRecord& run : context.ledger().runs()) views.push_back(RunView::of(context.ledger(), std::move(run)));
  print(context.wants_json() ? runs_json(views) : runs_table(views));
  return 0;
}

int show_command(Context& context) {
  const RunView view = RunView::of(context.ledger(), context.named_run());
  print(context.wants_json() ? run_json(view) : run_details(view));
  return 0;
}

int logs_command(Context& context) {
  const RunRecord run = context.named_run();
  const RunFiles files = context.ledger().home().run(run.id);
  if (!path_exists(files.root)) throw Error(fmt::format("the logs of run {} were deleted", run.id));
  const auto shows = context.wants_json() ? Context::Shows::kNothing : Context::Shows::kEverything;
  Follower follower(context.ledger(), run.id, {.output = context.audience(shows, context.checkpoint()).output});
  if (context.invocation().is_on("--follow")) {
    follower.follow_to(Stage::kEnded, context.checkpoint());
  } else {
    follower.catch_up();
    if (run.life.stage < Stage::kEnded && !is_supervised(files)) {
      context.display().warn(fmt::format("More output may be on the machine. `rrun logs -f {}` gets it.", run.id));
    }
  }
  if (context.wants_json())
    print(logs_json(run.id, log_for_json(files.stdout_log()), log_for_json(files.stderr_log())));
  return 0;
}

}  // namespace rrun::cli
