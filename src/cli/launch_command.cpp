#include <algorithm>

#include "base/files.hpp"
#include "base/signals.hpp"
#include "cli/commands.hpp"
#include "cli/conclusion.hpp"
#include "cli/json_views.hpp"
#include "cli/settings.hpp"
#include "cli/text_views.hpp"
#include "job/request.hpp"
#include "ledger/nodes.hpp"
#include "run/housekeeping.hpp"
#include "run/launch.hpp"
#include "run/requests.hpp"

namespace rrun::cli {
namespace {

int show_plan(Context& context, const LaunchPlan& plan) {
  context.write_event(plan_event(plan));
  print(context.wants_json() ? plan_json(plan) : join(plan_lines(plan, true), "\n") + "\nNothing was created.\n");
  if (path_exists(Home::from_environment().ledger())) context.ledger();
  return 0;
}

// The first Ctrl-C cancels, and goes on following. The second leaves the rest to the supervisor.
class CancelOnInterrupt {
 public:
  CancelOnInterrupt(Display& display, Home home, Words run_ids)
      : display_(display), home_(std::move(home)), run_ids_(std::move(run_ids)) {}

  void operator()() {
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

  [[nodiscard]] bool has_cancelled() const { return cancelled_at_.has_value(); }

 private:
  Display& display_;
  Home home_;
  Words run_ids_;
  std::optional<Instant> cancelled_at_;
  int seen_ = 0;
};

int follow_launch(Context& context, const LaunchRequest& request, Follower& follower, CancelOnInterrupt& interrupts) {
  const Checkpoint checkpoint = std::ref(interrupts);
  if (request.detach) {
    const RunRecord run = follower.follow_to(Stage::kRunning, checkpoint);
    interrupts();
    const bool runs = run.life.started_at && !run.start_failed;
    if (runs && !interrupts.has_cancelled()) {
      publish_state(context, run);
      if (!context.wants_json()) print(run.id + "\n");
      return 0;
    }
  }
  return see_through(context, follower, request.wait_cleanup, checkpoint);
}

}  // namespace

int launch_command(Context& context) {
  const LaunchRequest request = build_request(gather_settings(context.invocation()), fs::current_path());
  Display& display = context.display();
  display.set_quiet(request.quiet);
  if (!request.events.empty()) context.open_events_file(request.events);
  for (const std::string& warning : request.warnings) display.warn(warning);

  const LaunchPlan plan = plan_launch(request, Home::from_environment(), context.checkpoint());
  if (request.dry_run) return show_plan(context, plan);
  for (const std::string& line : plan_lines(plan, false)) display.note(line);

  Ledger& ledger = context.ledger();
  std::vector<SupervisorProcess> clean_ups = start_unfinished_clean_ups(ledger);
  Words run_ids;
  for (int node = 0; node < plan.run.job.nodes; ++node) run_ids.push_back(node_run_id(plan.run.id, node));
  CancelOnInterrupt interrupts(display, ledger.home(), run_ids);
  Follower follower(
      ledger, run_ids,
      context.audience(request.detach ? Context::Shows::kEvents : Context::Shows::kEverything, std::ref(interrupts)));
  follower.take_over(launch(ledger, plan, context.checkpoint()), plan.payload);
  context.write_event(run_event("created", {plan.run, plan.machine, true}));
  try {
    const int status = follow_launch(context, request, follower, interrupts);
    while (request.wait_cleanup && !std::ranges::all_of(clean_ups, &SupervisorProcess::has_ended))
      pause(20ms, std::ref(interrupts));
    return status;
  } catch (const ReaderGone&) {
    display.warn(
        fmt::format("Nothing reads the output any more. The job goes on; `rrun cancel {}` stops it.", plan.run.id));
    throw;
  }
}

}  // namespace rrun::cli
