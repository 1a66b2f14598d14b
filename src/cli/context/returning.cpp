#include "cli/context/returning.hpp"

#include "base/signals.hpp"
#include "cli/views/text_views.hpp"
#include "control/requests.hpp"
#include "control/visiting.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun::cli {
namespace {

bool has_received_any(Ledger& ledger, const RunRecord& run) {
  return std::ranges::any_of(ledger.part_ids(run),
                             [&](const std::string& id) { return path_exists(ledger.home().run(id).receipt()); });
}

void move_results(Ledger& ledger, const RunRecord& run, const fs::path& folder) {
  const auto move = [&](Job& job) {
    if ((job.results + "/").starts_with(run.job.results + "/")) job.results.replace(0, run.job.results.size(), folder);
  };
  ledger.atomically([&] {
    for (const std::string& id : (run.is_series() ? Words{run.id} : Words()) + ledger.part_ids(run))
      ledger.update_run(id, [&](RunRecord& part) { move(part.job); });
    for_each_member(ledger, run.id, [&](Member& member) {
      move(member.job);
      ledger.put_member(run.id, member);
    });
  });
}

}  // namespace

void bring_stored_results(Context& context, const std::string& run_id, bool also_if_lost) {
  Ledger& ledger = context.ledger();
  for (const std::string& id :
       ledger.run(run_id).is_series() ? ledger.ids_in_series(run_id) : ledger.node_ids(run_id)) {
    if (also_if_lost || ledger.run(id).totals.only_in_store)
      bring_from_store(ledger, id, Portion::kAll, context.cancel_check());
  }
}

Follower follower_for(Context& context, const std::string& run_id, Context::Shows shows) {
  bring_stored_results(context, run_id, false);
  ask_for(context.ledger(), run_id);
  Follower follower(context.ledger(), context.ledger().node_ids(run_id),
                    context.audience(shows, context.cancel_check()));
  if (shows == Context::Shows::kEvents) follower.skip_past_events();
  return follower;
}

int follow_to_end(Context& context, Follower& follower, const CancelCheck& meanwhile) try {
  return follow_and_summarise(context, follower, context.invocation().is_on("--wait-cleanup"), [&] {
    context.cancel_check()();
    if (meanwhile) meanwhile();
  });
} catch (const Cancelled&) {
  context.display().settle();
  if (interruptions() > 0)
    context.display().note(fmt::format("Detached; run {} goes on in the background", follower.run().id));
  throw;
}

int conclude(Context& context, const RunRecord& run, const std::string& note) {
  context.display().note(note);
  publish_state(context, run);
  return 0;
}

RunRecord redirect_results(Context& context, const RunRecord& run) {
  Ledger& ledger = context.ledger();
  const std::string asked = context.invocation().value("--results");
  const bool is_here =
      run.life.stage >= Stage::kCollected && !run.totals.only_in_store && !run.controller.lacks_results();
  const bool is_new_here = run.sharing.standing == Standing::kVisitor && !is_here && !has_received_any(ledger, run);
  const bool is_default = run.id == run.root_id() && fs::path(run.job.results).filename() == run.id;
  const fs::path folder = !asked.empty()              ? resolve_path(asked, ".")
                          : is_new_here && is_default ? default_results_folder(run.id)
                                                      : fs::path(run.job.results);
  if (folder != run.job.results && run.kind == RunKind::kDev && !run.job.source.empty())
    throw Error(fmt::format("a dev machine's files go to its own folder, {}", printable(run.job.source)),
                "Leave --results out.");
  if (folder != run.job.results && run.is_series() && has_received_any(ledger, run))
    throw Error("the results of a sweep or a pipeline cannot be sent elsewhere once some are here",
                "Fetch its runs one by one.");
  if (folder != run.job.results && is_here) {
    throw Error(fmt::format("the results of run {} were already collected, to {}", run.id, printable(run.job.results)),
                "Copy them from there.");
  }
  if (!is_here) check_results_folder(folder);
  if (folder != run.job.results) move_results(ledger, run, folder);
  return ledger.whole_run(run.id);
}

RunRecord run_to_collect(Context& context) {
  RunRecord run = context.named_run();
  if (run.sharing.standing != Standing::kVisitor) return run;
  run = redirect_results(context, run);
  want_results(context.ledger(), run);
  return run;
}

}  // namespace rrun::cli
