#include <unistd.h>

#include <algorithm>

#include "base/environment.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/context.hpp"
#include "cli/context/following.hpp"
#include "cli/context/invocation.hpp"
#include "cli/context/keyboard.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/json_views.hpp"
#include "controller/hand_over.hpp"
#include "ledger/nodes.hpp"
#include "request/job_file.hpp"
#include "request/request.hpp"
#include "request/series.hpp"
#include "series/series_requests.hpp"

namespace rrun::cli {
namespace {

int follow_launch(Context& context, const LaunchRequest& request, Follower& follower, CancelOnInterrupt& interrupts) {
  std::optional<JobInput> input;
  if (request.job.interactive && !request.detach) input.emplace(context, follower.run());
  const CancelCheck cancel_check = [&] {
    interrupts();
    if (input) (*input)();
  };
  if (request.detach) {
    RunRecord run = follower.follow_until(
        [](const RunRecord& seen) { return seen.life.stage >= Stage::kRunning || seen.life.queued; }, cancel_check);
    if (run.life.stage < Stage::kRunning && run.job.controller.empty())
      context.display().warn(
          "This computer sends the files once the pod has started, so keep it awake, or use --controller");
    if (run.is_series())
      run = follower.follow_until([&](const RunRecord& seen) { return is_handed_over(context.ledger(), seen); },
                                  cancel_check);
    interrupts();
    const bool is_in_queue = run.life.queued || run.queue.submitted_at != Instant();
    const std::optional<RunRecord> refused = first_refused(context.ledger(), run);
    const bool is_start_refused = refused && refused->member_number == 1;
    const bool runs = is_in_queue || (run.life.started_at && !run.attempt.start_failed && !is_start_refused);
    if (runs && refused && refused->life.error)
      context.display().warn(fmt::format("{} will not run: {}\n{}", printable(refused->job.name),
                                         refused->life.error.message, refused->life.error.cure));
    if (runs && !interrupts.has_cancelled()) {
      publish_state(context, run);
      if (!context.wants_json()) print(run.id + "\n");
      return 0;
    }
  }
  return follow_and_summarise(context, follower, request.wait_cleanup, cancel_check);
}

// `start` enters the run in the ledger, and hands its supervisors to the follower.
int start_and_follow(Context& context, const LaunchRequest& request, const RunRecord& run,
                     const std::function<void(Follower&)>& start) {
  Ledger& ledger = context.ledger();
  std::vector<SupervisorProcess> clean_ups = start_unfinished_clean_ups(ledger);
  Words run_ids;
  for (int node = 0; node < run.job.nodes; ++node) run_ids.push_back(node_run_id(run.id, node));
  CancelOnInterrupt interrupts(context.display(), ledger.home(), run_ids);
  Follower follower(
      ledger, run_ids,
      context.audience(request.detach ? Context::Shows::kEvents : Context::Shows::kEverything, std::ref(interrupts)));
  start(follower);
  context.write_event(run_event("created", {run, ledger.machine(run.machine_id), true}));
  try {
    const int status = follow_launch(context, request, follower, interrupts);
    while (request.wait_cleanup && !std::ranges::all_of(clean_ups, &SupervisorProcess::has_ended))
      pause(20ms, std::ref(interrupts));
    return status;
  } catch (const ReaderGone&) {
    context.display().warn(
        fmt::format("Nothing reads the output any more. The job goes on; `rrun cancel {}` stops it.", run.id));
    throw;
  }
}

int launch_many(Context& context, SeriesRequest request) {
  settle_controller(request);
  begin_launch(context, request.whole);
  const std::string named_file = context.invocation().value("--file");
  const fs::path job_file =
      resolve_path(named_file.empty() ? std::string(kDefaultJobFile) : named_file, fs::current_path());
  SeriesPlan plan = plan_series(request, job_file, Home::from_environment(), context.cancel_check());
  const auto controller = plan_controller(plan, Home::from_environment(), context.cancel_check());
  if (!announce(context, plan, request.whole.dry_run)) return 0;
  return start_and_follow(context, request.whole, plan.run, [&](Follower& follower) {
    if (!controller)
      return follower.take_over(launch_series(context.ledger(), plan, context.cancel_check()), plan.payload);
    follower.take_over(hand_over(context.ledger(), plan, *controller, context.cancel_check()),
                       controller->launch.payload);
  });
}

}  // namespace

int launch_job(Context& context, LaunchRequest request) {
  settle_controller(request);
  begin_launch(context, request);
  // Under --detach stdout is often captured, for the run's id.
  const bool gets_terminal = request.job.interactive && (request.detach ? ::isatty(STDIN_FILENO) != 0 : has_terminal());
  if (request.job.interactive && !gets_terminal && request.job.retries > 0)
    throw Error("input that is piped to -i cannot be given again if the job is relaunched",
                "Give --retries 0, or put the input in a file.");
  const bool logs_in = !request.dry_run && traits_of(request.job).is_ssh_host();
  const auto login = logs_in ? log_in_early(context.ledger(), request.job) : nullptr;
  LaunchPlan plan = plan_launch(request, RunKind::kJob, Home::from_environment(), context.cancel_check());
  plan.payload.login = login;
  if (gets_terminal) plan.run.screen = own_screen();
  const auto controller = plan_controller(plan, Home::from_environment(), context.cancel_check());
  if (!announce(context, plan, request.dry_run)) return 0;
  if (request.job.interactive && request.detach && !gets_terminal)
    context.display().warn(
        fmt::format("With --detach no input is passed on. The job waits for `rrun attach -i {}`.", plan.run.id));
  if (gets_terminal && !request.detach)
    context.display().note("Once the job runs it gets all keys, Ctrl-C too. Ctrl-] leaves it running");
  return start_and_follow(context, request, plan.run, [&](Follower& follower) {
    if (!controller) return follower.take_over(launch(context.ledger(), plan, context.cancel_check()), plan.payload);
    follower.take_over(hand_over(context.ledger(), plan, *controller, context.cancel_check()),
                       controller->launch.payload);
  });
}

int launch_command(Context& context) {
  const Settings settings = gather_settings(context.invocation());
  if (const auto series = build_series(settings, fs::current_path())) return launch_many(context, *series);
  return launch_job(context, build_request(settings, fs::current_path()));
}

}  // namespace rrun::cli
