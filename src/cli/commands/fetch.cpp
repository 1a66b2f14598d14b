#include "cleanup/elsewhere.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/returning.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/text_views.hpp"
#include "control/requests.hpp"
#include "series/series_requests.hpp"

namespace rrun::cli {
namespace {

// The run that the operand names, which may have been launched from another computer, or given up too soon on this one.
RunRecord run_to_fetch(Context& context) {
  Ledger& ledger = context.ledger();
  const std::string& reference = context.invocation().operand;
  auto known = find_run_or_instance(ledger, reference);
  if (known) known = ledger.whole_run(known->kind == RunKind::kController ? known->series_id : known->id);
  const bool was_given_up = known && traits_of(known->job).is_acquired &&
                            ((known->life.results_lost && known->life.stage == Stage::kSettled) ||
                             (!known->is_launched_here() && is_known_only_elsewhere(known->life.outcome)));
  if (known && !was_given_up) return *known;
  const Discovery discovery = discover_with_ledger(ledger, context.search_scope(), context.cancel_check());
  if (known && machines_named(discovery, known->id).empty()) return *known;
  return ledger.whole_run(visit(ledger, discovery, known ? known->id : reference, context.cancel_check()));
}

// False if the work is over, or has come home.
bool fetch_from_controller(Context& context, const RunRecord& run) {
  Ledger& ledger = context.ledger();
  const std::string& id = run.controller.id;
  if (ledger.run(id).life.stage == Stage::kPreparing)
    return conclude(context, run, "The controller has not started, so there is nothing to fetch") == 0;
  Follower follower = follower_for(context, run.id, Context::Shows::kEvents);
  const int request = request_fetch(ledger, {id});
  const RunRecord seen = follower.follow_until(
      [&](const RunRecord& copy) {
        return !copy.controller.is_there || ledger.run(id).requests.fetch.answered >= request;
      },
      context.cancel_check());
  if (!seen.controller.is_there) return false;
  throw_if_set(ledger.run(id).requests.fetch.problem);
  if (seen.controller.life.stage < Stage::kEnded)
    return conclude(context, seen,
                    fmt::format("The results so far are in {}; the work goes on", short_path(seen.job.results))) == 0;
  want_results(ledger, seen);
  follower.follow_to(Stage::kCollected, context.cancel_check());
  return false;
}

// The ledger cannot keep it as running, since nothing here would hear of its end.
int conclude_as_running(Context& context, const std::string& run_id) {
  RunView view = RunView::of(context.ledger(), run_id);
  context.display().note(fmt::format("{} so far; {}", results_line(view.run), view.run.life.error.message));
  view.run.life = {
      .stage = Stage::kRunning, .created_at = view.run.life.created_at, .started_at = view.run.life.started_at};
  context.write_event(run_event("detached", view));
  if (context.wants_json()) print(run_json(context.ledger(), view, {}));
  return 0;
}

// Until a running job has answered the request, or the run has got to `end`.
RunRecord follow_fetch(Context& context, Follower& follower, int request, Stage end) {
  const auto is_answered = [=](const RunRecord& seen) {
    return seen.life.stage >= end || (seen.life.stage == Stage::kRunning && seen.requests.fetch.answered >= request);
  };
  return follower.follow_until(is_answered, context.cancel_check());
}

void tell_what_has_come(Context& context, const RunRecord& run) {
  if (run.kind != RunKind::kDev) {
    context.display().note(results_line(run) + " so far; the job goes on");
  } else {
    context.display().note(run.life.parked ? "The dev machine is parked, and all of its files are here"
                           : run.totals.busy_files == 0
                               ? "The folder is up to date; the dev machine stays"
                               : "All that is finished has been copied; the dev machine stays");
  }
  if (run.totals.busy_files > 0) {
    context.display().note(
        fmt::format("Left for later: {} that {} writing: {}", count_of(run.totals.busy_files, "file"),
                    run.kind == RunKind::kDev ? "something is" : "the job is", run.totals.busy_names));
  }
}

// Before their trials, whose own events do not tell at what price. Returns those that did not start.
Words start_parked_holders(Context& context, const std::vector<RunRecord>& runs) {
  Words failed;
  for (const RunRecord& run : runs) {
    if (run.kind != RunKind::kHolder || !run.life.parked) continue;
    try {
      follower_for(context, run.id, Context::Shows::kEvents)
          .follow_until([](const RunRecord& seen) { return !seen.life.parked || seen.life.stage >= Stage::kCollected; },
                        context.cancel_check());
    } catch (const Error& error) {
      context.report(error);
      failed.push_back(run.id);
    }
  }
  return failed;
}

bool has_only_its_end_left(Ledger& ledger, const RunRecord& series) {
  bool may_start_more = false;
  for_each_member(ledger, series.id, [&](const Member& member) {
    may_start_more = may_start_more || member.state == Member::State::kPending ||
                     (member.state == Member::State::kLaunched && ledger.run(member.run_id).attempt.may_be_repeated);
  });
  const auto is_over = [](const RunRecord& run) { return run.life.stage >= Stage::kCollected; };
  return !(may_start_more && series.is_launched_here()) &&
         std::ranges::all_of(ledger.unsettled_in_series(series.id), is_over);
}

// Brings back what its runs have so far, and starts no further one.
int fetch_series(Context& context, const RunRecord& series) {
  Ledger& ledger = context.ledger();
  std::vector<RunRecord> runs = ledger.unsettled_in_series(series.id);
  // Its instance has to be started, and is then ended: so all that it holds has to come here.
  if (std::ranges::any_of(runs, [](const RunRecord& run) { return run.life.parked; })) want_results(ledger, series);
  std::stable_partition(runs.begin(), runs.end(), [](const RunRecord& run) { return run.kind != RunKind::kHolder; });
  ask_for(ledger, series.id);
  const Words not_started = start_parked_holders(context, runs);
  int status = not_started.empty() ? 0 : kExitFailure;
  for (const RunRecord& run : runs) {
    if (has(not_started, run.id) || has(not_started, run.holder.id)) continue;
    const Lifecycle life = ledger.run(run.id).life;
    const bool is_working_holder = run.kind == RunKind::kHolder && life.stage < Stage::kEnded &&
                                   !ledger.machine(run.machine_id).instance.started_for_collection && !life.parked;
    if (run.node.number > 0 || life.stage == Stage::kPreparing || is_working_holder || run.kind == RunKind::kController)
      continue;
    if (run.kind == RunKind::kHolder) want_results(ledger, run);
    const int request =
        run.kind == RunKind::kHolder ? std::numeric_limits<int>::max() : request_fetch(ledger, ledger.node_ids(run.id));
    try {  // one that cannot be fetched must not keep the others back
      Follower follower = follower_for(context, run.id, Context::Shows::kEvents);
      Problem problem;
      with_supervisor(ledger, run, [&] {
        problem = follow_fetch(context, follower, request, Stage::kReleased).requests.fetch.problem;
      });
      throw_if_set(problem);
    } catch (const Error& error) {
      context.report(error);
      status = kExitFailure;
    }
  }
  if (status != 0) return status;
  if (has_only_its_end_left(ledger, series)) {
    Follower(ledger, {series.id})
        .follow_to(context.invocation().is_on("--wait-cleanup") ? Stage::kSettled : Stage::kReleased,
                   context.cancel_check());
    if (series.is_launched_here())
      return conclude(context, series, "All results are in " + short_path(series.job.results));
  }
  return conclude(context, series,
                  fmt::format("The results so far are in {}. `rrun attach {}` collects the rest",
                              short_path(series.job.results), series.id));
}

}  // namespace

int fetch_command(Context& context) {
  const bool is_from_store = context.adopt_from_store();
  RunRecord run = redirect_results(context, is_from_store ? context.named_run() : run_to_fetch(context));
  if (run.controller.is_there && fetch_from_controller(context, run)) return 0;
  run = context.ledger().whole_run(run.id);
  bring_stored_results(context, run.id, true);
  if (is_from_store && run.life.outcome == Outcome::kElsewhere) return conclude_as_running(context, run.id);
  if (run.is_series() && run.life.stage < Stage::kCollected) return fetch_series(context, run);
  if (run.kind == RunKind::kDev && run.life.parked && run.dev.is_synced && run.is_launched_here())
    return conclude(context, run, "The dev machine is parked, and all of its files are here");
  if (run.life.stage == Stage::kPreparing)
    return conclude(context, run, "The job has not started, so there is nothing to fetch");
  if (run.kind == RunKind::kDev && !run.is_launched_here())  // its launcher may have used it since
    context.ledger().update_run(run.id, [](RunRecord& changed) { changed.dev.is_synced = false; });
  if (run.life.stage == Stage::kEnded || (run.is_guest() && context.ledger().run(run.holder.id).life.parked))
    want_results(context.ledger(), run);
  Follower follower = follower_for(context, run.id, Context::Shows::kEvents);
  const int request =
      run.life.stage < Stage::kEnded ? request_fetch(context.ledger(), context.ledger().node_ids(run.id)) : 0;
  run = follow_fetch(context, follower, request, Stage::kCollected);
  if (run.life.stage >= Stage::kCollected) {
    follow_to_end(context, follower);
    return run.life.results_lost ? kExitFailure : 0;
  }
  throw_if_set(run.requests.fetch.problem);
  tell_what_has_come(context, run);
  tell_of_replaced_files(context, run);
  publish_state(context, run);
  return 0;
}

}  // namespace rrun::cli
