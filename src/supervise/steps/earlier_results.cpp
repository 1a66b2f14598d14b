#include "supervise/steps/earlier_results.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "control/resume.hpp"
#include "relay/parcel.hpp"
#include "sync/checkpoints.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

void warn_of_changes(Session& session, const ResultsFolder::Held& held, const std::string& whose) {
  if (!held.edited.empty())
    session.events().warn(fmt::format("Results of {} were changed on this computer, and are sent as they are now: {}",
                                      whose, some_of(held.edited)));
  if (!held.gone.empty())
    session.events().warn(
        fmt::format("Results of {} are no longer on this computer, and are not sent: {}", whose, some_of(held.gone)));
}

// The shards of all nodes come together in one folder. Where two nodes have written the same name, the first keeps it.
void add_stage(Session& session, const std::string& stage_id, std::vector<Overlay>& overlays) {
  std::map<std::string, bool> is_folder;  // by the paths that are taken
  for (const RunRecord& node : session.ledger().nodes(stage_id)) {
    ResultsFolder::Held held = open_results(node, session.ledger().home().run(node.id)).held();
    warn_of_changes(session, held, node.job.name);
    Snapshot::Places places;
    std::set<std::string, std::less<>> moved;
    for (Entry& entry : held.entries) {
      const std::string place = held.places.contains(entry.path) ? held.places[entry.path] : entry.path;
      const auto taken = is_folder.find(entry.path);
      if (moved.contains(parent_of(entry.path)) ||
          (taken != is_folder.end() && !(taken->second && entry.is_folder()))) {
        moved.insert(entry.path);
        entry.path = fmt::format("node-{}/{}", node.node.number, entry.path);
      }
      is_folder[entry.path] = entry.is_folder();
      if (place != entry.path) places[entry.path] = place;
    }
    std::ranges::sort(held.entries, {}, &Entry::path);
    overlays.push_back(
        {node.id, " from " + node.job.name, Snapshot(node.job.results, std::move(held.entries), std::move(places))});
  }
}

// For a controller, each node's in a folder of its own.
void add_to_parcel(Session& session, const std::string& run_id, std::vector<Overlay>& overlays) {
  for (const RunRecord& node : session.ledger().nodes(run_id)) {
    ResultsFolder::Held held = results_of(session.ledger().home(), node);
    warn_of_changes(session, held, node.job.name);
    const std::string folder = Parcel().earlier_results(node.id);
    Manifest entries = {{folder, Entry::Kind::kFolder, 0700}};
    Snapshot::Places places;
    for (Entry& entry : held.entries) {
      if (held.left_behind.contains(entry.path)) continue;
      const std::string place = held.places.contains(entry.path) ? held.places[entry.path] : entry.path;
      places[entry.path.insert(0, folder + "/")] = place;
      entries.push_back(std::move(entry));
    }
    overlays.push_back(
        {node.id, " from run " + node.id, Snapshot(node.job.results, std::move(entries), std::move(places))});
  }
}

Overlay of_earlier_attempts(Session& session) {
  ResultsFolder results = open_results(session.run(), session.files());
  ResultsFolder::Held held = results.held();
  warn_of_changes(session, held, "the last attempt");
  std::erase_if(held.entries, [&](const Entry& entry) { return held.left_behind.contains(entry.path); });
  const bool is_first = session.run().attempt.number == 1;
  const bool is_all_whole =
      is_first && session.ledger().whole_run(session.job().resume).life.outcome == Outcome::kSucceeded;
  Manifest whole = is_all_whole ? held.entries : whole_checkpoints(held.entries, session.job().checkpoints);
  const Words left_out =
      each_of(those_of(missing_from(whole, held.entries), std::not_fn(&Entry::is_folder)), &Entry::path);
  if (!left_out.empty()) {
    session.events().warn(
        fmt::format("These look like half a checkpoint, so they stay among the results but are not restored: "
                    "{}\n--checkpoint says what counts as one.",
                    some_of(left_out)));
  }
  results.expect_back(whole);
  return {wire::kRestored, is_first ? " from run " + session.job().resume : " that the job had written",
          Snapshot(session.job().results, std::move(whole), std::move(held.places))};
}

}  // namespace

std::vector<Overlay> earlier_results(Session& session) {
  std::vector<Overlay> overlays;
  for (const std::string& id : session.run().reuse.overlays) {
    if (has(session.run().queue.stages_there, id)) continue;
    (session.run().kind == RunKind::kController ? add_to_parcel : add_stage)(session, id, overlays);
  }
  if ((session.run().attempt.number > 1 || !session.job().resume.empty()) && path_exists(session.files().receipt()))
    overlays.push_back(of_earlier_attempts(session));
  return overlays;
}

}  // namespace rrun
