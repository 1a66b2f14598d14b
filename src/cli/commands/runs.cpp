#include <algorithm>
#include <limits>

#include "base/signals.hpp"
#include "base/units.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/following.hpp"
#include "cli/context/keyboard.hpp"
#include "cli/context/returning.hpp"
#include "cli/views/plan_views.hpp"
#include "cli/views/text_views.hpp"
#include "control/launch.hpp"
#include "control/requests.hpp"
#include "controller/hand_over.hpp"
#include "controller/orders.hpp"
#include "job/values.hpp"
#include "ledger/nodes.hpp"
#include "series/reopening.hpp"
#include "series/series_plan.hpp"
#include "series/series_requests.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun::cli {
namespace {

using Shows = Context::Shows;

int launch_again(Context& context, const RunRecord& run) {
  const Invocation& invocation = context.invocation();
  if (!run.series_id.empty()) {
    throw Error(fmt::format("run {} is a part of run {}", run.id, run.series_id),
                fmt::format("Retry that run, with --trial for a single trial. Or continue from this one with `rrun "
                            "launch --resume {}`.",
                            run.id));
  }
  if (run.kind != RunKind::kJob) throw Error(fmt::format("run {} is a dev machine", run.id), "`rrun dev` resumes it.");
  if (!invocation.value("--trial").empty()) throw Error("--trial is for sweeps", "Leave it out.");
  if (run.life.stage < Stage::kCollected)
    throw Error(fmt::format("run {} is not over", run.id),
                fmt::format("Wait for it with `rrun wait {}`, or cancel it.", run.id));
  if ((!run.job.has_command() && !run.job.entrypoint) || (!run.is_launched_here() && !path_exists(run.job.source)))
    throw Error(fmt::format("run {} was launched from another computer, so its job is not known here", run.id),
                fmt::format("Use `rrun launch --resume {}`.", run.id));
  bring_stored_results(context, run.id, false);
  LaunchRequest request{.job = run.job,
                        .wait_cleanup = invocation.is_on("--wait-cleanup"),
                        .quiet = invocation.is_on("--quiet"),
                        .events = invocation.value("--events")};
  request.job.resume = run.id;
  request.job.notify = notify_urls(invocation);
  if (fs::path(run.job.results).filename() == run.id) request.job.results.clear();
  return launch_job(context, request);
}

// False if no member has to.
bool run_again(Context& context, Follower& follower, const RunRecord& series, std::optional<int> number) {
  const Words notify = notify_urls(context.invocation());
  if (series.job.controller.empty()) {
    follower.skip_past_events();
    follower.set_payload({.notify = notify});
    return reopen_series(context.ledger(), series.id, number);
  }
  std::optional<Retried> retried = hand_over_again(context.ledger(), series.id, number, notify, context.cancel_check());
  if (retried) follower.take_over(std::move(retried->supervisor), retried->payload);
  if (!retried) follower.skip_past_events();
  return retried.has_value();
}

}  // namespace

int attach_command(Context& context) {
  const RunRecord run = run_to_collect(context);
  std::optional<JobInput> input;
  if (context.invocation().is_on("--interactive")) {
    if (!run.job.interactive)
      throw Error(fmt::format("run {} was not launched with -i, so its job has no stdin", run.id),
                  fmt::format("`rrun ssh {}` opens a shell beside it.", run.id));
    input.emplace(context, run);
  }
  Follower follower = follower_for(context, run.id, Shows::kEverything);
  return follow_to_end(context, follower, input ? std::ref(*input) : CancelCheck());
}

int wait_command(Context& context) {
  context.display().set_quiet(true);
  Follower follower = follower_for(context, run_to_collect(context).id, Shows::kNothing);
  return follow_to_end(context, follower);
}

int cancel_command(Context& context) {
  const RunRecord run = run_to_collect(context);
  Follower follower = follower_for(context, run.id, Shows::kEvents);
  if (run.life.stage < Stage::kEnded) {
    if (!is_supervised(context.ledger().home().run(run.supervised_id())))
      refuse_other_account(context.ledger(), run.supervised_id());
    request_cancel(context.ledger().home(), context.ledger().node_ids(run.id));
  } else {
    context.display().note("The job had already ended");
    // Or it would be relaunched, if its machine has gone with the results.
    if (run.life.stage == Stage::kEnded && run.job.retries > 0) request_cancel(context.ledger().home(), {run.id});
  }
  follow_to_end(context, follower);
  return 0;
}

int retry_command(Context& context) {
  const RunRecord series = context.named_run();
  if (!series.is_series()) return launch_again(context, series);
  if (series.life.stage == Stage::kReleased)
    Follower(context.ledger(), {series.id}).follow_to_the_very_end(context.cancel_check());
  const std::string trial = context.invocation().value("--trial");
  if (!trial.empty() && series.kind != RunKind::kSweep) throw Error("--trial is for sweeps", "Leave it out.");
  CancelOnInterrupt interrupts(context.display(), context.ledger().home(), {series.id});
  Follower follower(context.ledger(), {series.id}, context.audience(Shows::kEverything, std::ref(interrupts)));
  if (!run_again(context, follower, series, trial.empty() ? std::nullopt : std::optional(checked::count(trial, 1)))) {
    if (!trial.empty()) throw Error(fmt::format("run {} has no trial {}", series.id, trial), "`rrun show` lists them.");
    context.display().note("All have succeeded, so there is nothing to run again");
  }
  return follow_and_summarise(context, follower, context.invocation().is_on("--wait-cleanup"), std::ref(interrupts));
}

int extend_command(Context& context) {
  const Invocation& invocation = context.invocation();
  const Extension extension{invocation.value("--max-time"), invocation.value("--max-cost"), invocation.value("--disk")};
  if (extension.max_time.empty() && extension.max_cost.empty() && extension.disk.empty())
    throw Error("nothing to extend was given", "Give --max-time, --max-cost or --disk.");
  const RunRecord named = context.named_run();
  if (named.is_guest() && !(extension.max_cost + extension.disk).empty())
    throw Error("a trial has no cap and no disk of its own", "Extend its sweep: rrun extend " + named.series_id);
  if (named.life.stage == Stage::kPreparing) context.display().note("Waiting for the job to start");
  if (!named.is_series() || named.controller.is_there) ask_for(context.ledger(), named.id);
  extend(context.ledger(), named.id, extension, context.audience(Shows::kEvents, context.cancel_check()),
         context.cancel_check());
  const RunRecord run = context.ledger().whole_run(named.id);
  if (run.is_series()) {
    return conclude(context, run,
                    run.is_launched_here() || run.controller.is_there
                        ? "The new limits apply to its running machines, and to all that starts later"
                        : "The new limits apply to what is running now");
  }
  const MachinePlan plan = context.ledger().machine(run.machine_id).plan;
  if (!extension.disk.empty()) context.display().note(fmt::format("The disk now has {}G", plan.disk_gib));
  if (traits_of(run.job).bills && !run.is_guest())
    return conclude(context, run, budget_line(RunView::of(context.ledger(), run.id)));
  if (extension.max_time.empty())
    return conclude(context, run,
                    fmt::format("rrun knows no price for {}, so --max-cost limits nothing there", run.job.on));
  return conclude(context, run, "The limit on the running time is now " + format_duration(run.job.limits.max_time));
}

}  // namespace rrun::cli
