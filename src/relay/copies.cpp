#include "relay/copies.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/visiting.hpp"
#include "ledger/record_codec.hpp"
#include "target/registry.hpp"

namespace rrun::relay {
namespace {

// Each copy that the controller makes of a job's files shows in one of these.
std::string version_of_results(const RunRecord& run) {
  const bool is_final = run.life.stage >= Stage::kCollected;
  if (run.kind != RunKind::kJob || (!is_final && run.totals.downloaded_bytes + run.totals.result_files == 0)) return {};
  return fmt::format("{} {} {} {} {}", run.attempt.number, run.totals.downloaded_bytes, run.totals.result_files,
                     run.totals.result_bytes, is_final);
}

// A part of a series needs nothing more from the controller once all of it is here.
void update_stage(RunRecord& copy) {
  copy.life.stage = stage_of_copy(copy);
  copy.controller.is_there = copy.life.stage != Stage::kSettled;
}

}  // namespace

Stage stage_of_copy(const RunRecord& copy) {
  const Stage furthest = copy.controller.digest.empty()    ? Stage::kRunning
                         : copy.series_id.empty()          ? Stage::kEnded  // the controller's own machine is yet to go
                         : copy.controller.lacks_results() ? Stage::kReleased
                                                           : Stage::kSettled;
  return std::min(copy.controller.life.stage, furthest);
}

Copies::Copies(Ledger& ledger, const RunRecord& controller) : ledger_(ledger), controller_(controller) {
  for (const RunRecord& run : ledger.unsettled_parts(controller.series_id)) keep_track_of(run);
}

void Copies::keep_track_of(const RunRecord& copy) {
  const ControllerLink& link = copy.controller;
  open_.erase(copy.id);
  if (link.is_there && (link.life.stage != Stage::kSettled || link.digest.empty())) open_.insert(copy.id);
  if (link.lacks_results()) add_once(lacking_, copy.id);
  if (!link.lacks_results()) std::erase(lacking_, copy.id);
}

Question Copies::question() const {
  Question question{controller_.series_id, cursor_};
  for (const std::string& id : open_) {
    const RunFiles files = ledger_.home().run(id);
    Held& held = question.held[id] = {ledger_.run(id).controller.digest};
    for (const fs::path& log : copied_logs(files)) held.sizes[log.filename()] = size_or_zero(log);
    if (path_exists(files.cancel_request())) question.cancelled.push_back(id);
  }
  return question;
}

void Copies::append_logs(const RunNews& news) const {
  const RunFiles files = ledger_.home().run(news.id);
  for (const fs::path& log : copied_logs(files)) {
    const auto more = news.logs.find(log.filename());
    if (more == news.logs.end()) continue;
    const Fd file = open_file(log, O_WRONLY | O_CREAT | (log == files.packages() ? O_TRUNC : O_APPEND));
    write_all(file.get(), more->second, log.native());
  }
}

void Copies::take_member(Member told, const RunRecord& root) {
  const std::optional<Member> known = ledger_.member(root.id, told.number);
  if (known) {
    const Limits limits = told.job.limits;
    told.job = known->job;
    told.job.limits = limits;
  } else {
    make_local(told.job, fs::path(root.job.results) / made_plain(told.name, '-'), root.job.cloud.profile);
  }
  // A stage that was cached, or succeeded in an earlier try, may name a run that only the launcher has.
  const bool names_a_stranger = !told.run_id.empty() && !ledger_.has_run(told.run_id);
  if (names_a_stranger) {
    if (told.state != Member::State::kPending) told.state = Member::State::kSkipped;
    told.run_id.clear();
    told.skipped_as = Outcome::kElsewhere;
    told.why_skipped = {"its results are on the computer that launched it"};
  }
  ledger_.put_member(root.id, told);
}

RunRecord Copies::take_records(const RunNews& news, const RunRecord& root) {
  const std::optional<RunRecord> known = ledger_.has_run(news.id) ? std::optional(ledger_.run(news.id)) : std::nullopt;
  if (known && !known->controller.is_there) return *known;
  Records records = decode_dossier(news.records).runs.at(0);
  RunRecord& copy = records.run;
  if (copy.id != news.id || copy.root_id() != root.id) throw Error("damaged data: the controller tells of another run");
  copy.controller = {
      controller_.id, true, copy.life, news.digest, version_of_results(copy), known ? known->controller.received : ""};
  copy.health.needs_credentials = false;  // not this computer's
  copy.sharing.standing = root.sharing.standing;
  copy.sharing.wants_results = root.sharing.wants_results;
  // What passes between two machines of one cloud is not billed as transfer.
  if (traits_of(controller_.job).is_acquired) copy.totals.downloaded_bytes = 0;

  const std::optional<Member> member = ledger_.member(root.id, copy.member_number);
  const Job& local = known ? known->job : member ? member->job : root.job;
  make_local(copy.job, known ? local.results : results_of_node(local.results, copy.node.number), local.cloud.profile);
  if (copy.kind == RunKind::kJob) copy.job.ports = local.ports;
  update_stage(copy);
  make_private_folder(ledger_.home().run(copy.id).root);
  ledger_.put(records);
  return copy;
}

void Copies::take(const News& news) {
  for (const RunNews& run : news.runs) {
    if (open_.contains(run.id)) append_logs(run);
    if (open_.contains(run.id) && run.is_cancelled) request_cancel(ledger_.home(), {run.id});
  }
  const std::vector<RunNews> changed = those_of(news.runs, [](const RunNews& run) { return !run.records.empty(); });
  std::vector<RunRecord> copies;
  if (!changed.empty() || !news.members.empty()) {
    ledger_.atomically([&] {
      const RunRecord root = ledger_.run(controller_.series_id);
      const std::vector<Member> members = each_of(news.members, decode_member);
      // Twice, since a run gets its folder from its member, and a member names only a run that is here.
      for (const Member& member : members) take_member(member, root);
      for (const RunNews& run : changed) copies.push_back(take_records(run, root));
      for (const Member& member : members) take_member(member, root);
    });
  }
  for (const RunRecord& copy : copies) keep_track_of(copy);
  cursor_ = news.cursor;
  is_behind_ = std::ranges::any_of(news.runs, [this](const RunNews& run) {
    const auto is_large = [](const auto& log) { return log.second.size() >= kMiB; };
    return (run.digest.empty() && open_.contains(run.id)) || std::ranges::any_of(run.logs, is_large);
  });
}

void Copies::note_received(const std::string& run_id, const std::string& version) {
  keep_track_of(ledger_.update_run(run_id, [&](RunRecord& copy) {
    copy.controller.received = version;
    update_stage(copy);
  }));
}

}  // namespace rrun::relay
