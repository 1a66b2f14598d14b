#include "cli/context/following.hpp"

#include <set>
#include "base/files.hpp"
#include "base/signals.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/context/series_screen.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/plan_views.hpp"
#include "cli/views/text_views.hpp"
#include "cli/views/waste.hpp"
#include "control/requests.hpp"
#include "sync/results.hpp"
#include "sync/results_folder.hpp"

namespace rrun::cli {
namespace {

struct PlanText {
  Words lines;
  Words warnings;
  Words bill;
};

// The bill comes last, so that it is what stays on the screen while the machine starts.
void show_plan(Context& context, const PlanText& text, bool dry_run, const std::function<std::string()>& as_json) {
  if (dry_run)
    print(context.wants_json() ? as_json() : join(text.lines + text.bill, "\n") + "\nNothing was created.\n");
  for (const std::string& line : dry_run ? Words() : text.lines) context.display().note(line);
  for (const std::string& warning : text.warnings) context.display().warn(warning);
  if (!dry_run) context.display().highlight(text.bill);
}

}  // namespace

void CancelOnInterrupt::operator()() {
  display_.tick();
  if (interruptions() == 0) return;
  if (!cancelled_at_) {
    cancelled_at_ = now();
    request_cancel(home_, run_ids_);
    display_.note("Cancelling. Press Ctrl-C again to let that finish in the background");
  }
  // `timeout` and some wrappers deliver one signal twice.
  if (now() < *cancelled_at_ + 250ms) seen_ = interruptions();
  if (interruptions() > seen_) {
    display_.settle();
    throw Cancelled();
  }
}

void begin_launch(Context& context, const LaunchRequest& request) {
  context.display().set_quiet(request.quiet);
  if (!request.events.empty()) context.open_events_file(request.events);
  for (const std::string& warning : request.warnings) context.display().warn(warning);
}

bool announce(Context& context, const LaunchPlan& plan, bool dry_run) {
  if (dry_run) context.write_event(plan_event(plan));
  show_plan(context, {plan_lines(plan, dry_run), plan_warnings(plan), bill_lines(plan, dry_run)}, dry_run,
            [&] { return plan_json(plan); });
  if (dry_run && path_exists(Home::from_environment().ledger())) context.ledger();
  return !dry_run;
}

bool announce(Context& context, const SeriesPlan& plan, bool dry_run) {
  if (dry_run) context.write_event(plan_event(plan));
  show_plan(context, {series_plan_lines(plan, dry_run), plan_warnings(plan), bill_lines(plan)}, dry_run,
            [&] { return series_plan_json(plan); });
  return !dry_run;
}

void publish_state(Context& context, const RunRecord& run) {
  const RunView view = RunView::of(context.ledger(), run.id);
  context.display().settle();
  context.write_event(run_event(run.life.stage >= Stage::kReleased ? "finished" : "detached", view));
  if (context.wants_json())
    print(run_json(context.ledger(), view, member_views(context.ledger(), view.run, Detail::kMetrics)));
}

// The first that has no results, unless that is the first of all.
static std::string stage_to_go_on_from(Ledger& ledger, const RunRecord& series) {
  std::set<std::string> done;
  const std::vector<MemberView> members = member_views(ledger, series, Detail::kState);
  const auto stage_of = [](const MemberView& member) { return member.stage.empty() ? member.name : member.stage; };
  for (const MemberView& member : members) {
    if (member.has_succeeded) done.insert(stage_of(member));
  }
  const auto open =
      std::ranges::find_if(members, [&](const MemberView& member) { return !done.contains(stage_of(member)); });
  return series.kind != RunKind::kPipeline || open == members.begin() || open == members.end() ? "" : stage_of(*open);
}

void tell_of_replaced_files(Context& context, const RunRecord& run) {
  Words places;
  for (const fs::path& folder : aside_folders(context.ledger(), run)) {
    if (path_exists(folder / kReplacedFolder)) places.push_back(short_path(folder / kReplacedFolder));
  }
  if (!places.empty())
    context.display().warn("The results have replaced older files, which are kept in " + some_of(places));
}

int follow_and_summarise(Context& context, Follower& follower, bool wait_cleanup, const CancelCheck& cancel_check) {
  Display& display = context.display();
  RunRecord run = follower.run();
  std::optional<SeriesScreen> screen;
  if (run.is_series()) screen.emplace(context, run, cancel_check);
  try {
    run = follower.follow_to(Stage::kReleased, cancel_check, [&] {
      if (screen) screen->refresh();
    });
    if (screen) screen->close();
  } catch (const Error&) {
    // Why the run ended is not to be hidden by why its machine is still there.
    if (const Problem error = follower.run().life.error) display.error(error.message, error.cure);
    throw;
  }
  display.settle();
  if (run.life.error && run.life.outcome == Outcome::kLimit) {
    display.warn(run.life.error.message + (run.life.error.cure.empty() ? "" : "\n" + run.life.error.cure));
  } else if (run.life.error) {
    display.error(run.life.error.message, run.life.error.cure);
  }
  if (run.failure.rank)
    display.warn(fmt::format("Rank {} was the first to fail, with status {}", *run.failure.rank,
                             run.life.job_exit_code.value_or(0)));
  for (const Problem& found : run.failure.diagnosis) display.warn(fmt::format("{}\n{}", found.message, found.cure));
  const RunView view = RunView::of(context.ledger(), run.id);
  for (const std::string& line : summary_lines(view)) display.note(line);
  tell_of_replaced_files(context, run);
  for (const std::string& line : waste_lines(context.ledger(), view)) display.note(line);
  if (run.is_series() && run.life.outcome != Outcome::kSucceeded && path_exists(view.files.snapshot())) {
    display.note("To run what did not succeed again: rrun retry " + run.id);
    if (const std::string stage = stage_to_go_on_from(context.ledger(), run); !stage.empty())
      display.note("After a change to the code, launch with: --from-stage " + shell_quote(stage));
  }
  if (wait_cleanup) run = follower.follow_to_the_very_end(cancel_check);
  publish_state(context, run);
  return exit_code(run.life).value_or(kExitFailure);
}

}  // namespace rrun::cli
