#include "cli/conclusion.hpp"

#include "cli/json_views.hpp"
#include "cli/text_views.hpp"

namespace rrun::cli {

void publish_state(Context& context, const RunRecord& run) {
  const RunView view = RunView::of(context.ledger(), run.id);
  context.display().settle();
  context.write_event(run_event(run.life.stage >= Stage::kReleased ? "finished" : "detached", view));
  if (context.wants_json()) print(run_json(view));
}

int see_through(Context& context, Follower& follower, bool wait_cleanup, const Checkpoint& checkpoint) {
  Display& display = context.display();
  RunRecord run;
  try {
    run = follower.follow_to(Stage::kReleased, checkpoint);
  } catch (const Error&) {
    // Why the run ended is not to be hidden by why its machine is still there.
    if (const Problem error = follower.run().life.error) display.error(error.message, error.cure);
    throw;
  }
  display.settle();
  if (run.life.error && run.life.outcome == Outcome::kLimit) {
    display.warn(run.life.error.message);
  } else if (run.life.error) {
    display.error(run.life.error.message, run.life.error.cure);
  }
  if (run.failed_rank)
    display.warn(fmt::format("Rank {} was the first to fail, with status {}", *run.failed_rank,
                             run.life.job_exit_code.value_or(0)));
  for (const Problem& found : run.diagnosis) display.warn(fmt::format("{}\n{}", found.message, found.cure));
  for (const std::string& line : summary_lines(RunView::of(context.ledger(), run.id))) display.note(line);
  if (wait_cleanup) run = follower.follow_to_the_very_end(checkpoint);
  publish_state(context, run);
  return exit_code(run.life).value_or(kExitFailure);
}

}  // namespace rrun::cli
