#include "base/files.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/json_views.hpp"
#include "cli/text_views.hpp"

namespace rrun::cli {
namespace {

constexpr std::uint64_t kLargestJsonLog = 64 * kMiB;

void keep_for_json(std::string& text, std::string_view bytes) {
  if (text.append(bytes).size() > kLargestJsonLog) {
    throw Error(fmt::format("the output is over the {} that --json takes", format_size(kLargestJsonLog)),
                "Leave --json out.");
  }
}

}  // namespace

int ls_command(Context& context) {
  std::vector<RunView> views;
  for (const RunRecord& run : context.ledger().runs()) views.push_back(RunView::of(context.ledger(), run.id));
  print(context.wants_json() ? runs_json(views) : runs_table(views));
  return 0;
}

int show_command(Context& context) {
  const RunView view = RunView::of(context.ledger(), context.named_run().id);
  print(context.wants_json() ? run_json(view) : run_details(view));
  return 0;
}

int logs_command(Context& context) {
  const RunRecord run = context.named_run();
  const RunFiles files = context.ledger().home().run(run.id);
  if (!path_exists(files.root)) throw Error(fmt::format("the logs of run {} were deleted", run.id));
  std::string stdout_text;
  std::string stderr_text;
  Audience audience{context.audience(Context::Shows::kEverything, context.checkpoint()).output};
  if (context.wants_json()) {
    audience.output = [&](Stream stream, std::string_view bytes) {
      keep_for_json(stream == Stream::kStdout ? stdout_text : stderr_text, bytes);
    };
  }
  Follower follower(context.ledger(), context.ledger().node_ids(run.id), audience);
  if (context.invocation().is_on("--follow")) {
    follower.follow_to(Stage::kEnded, context.checkpoint());
  } else {
    follower.catch_up();
    if (run.life.stage < Stage::kEnded && !is_supervised(files)) {
      context.display().warn(fmt::format("More output may be on the machine. `rrun logs -f {}` gets it.", run.id));
    }
  }
  if (context.wants_json()) print(logs_json(run.id, stdout_text, stderr_text));
  return 0;
}

}  // namespace rrun::cli
