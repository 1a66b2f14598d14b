#include "cli/context/launching.hpp"

#include "base/files.hpp"
#include "base/signals.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/plan_views.hpp"
#include "cli/terminal/streams.hpp"
#include "control/requests.hpp"

namespace rrun::cli {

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
  if (dry_run) {
    context.write_event(plan_event(plan));
    print(context.wants_json() ? plan_json(plan) : join(plan_lines(plan, true), "\n") + "\nNothing was created.\n");
    if (path_exists(Home::from_environment().ledger())) context.ledger();
  }
  for (const std::string& line : dry_run ? Words() : plan_lines(plan, false)) context.display().note(line);
  for (const std::string& warning : plan_warnings(plan)) context.display().warn(warning);
  return !dry_run;
}

}  // namespace rrun::cli
