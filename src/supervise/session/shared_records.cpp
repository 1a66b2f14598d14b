#include "supervise/session/shared_records.hpp"

#include <map>

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/papers.hpp"
#include "job/payload.hpp"
#include "ledger/record_codec.hpp"
#include "metrics/formats.hpp"
#include "supervise/session/policy.hpp"
#include "target/registry.hpp"
#include "transfer/store_reader.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

Words masked(const Words& words) { return each_of(words, mask_secrets); }

// What is named here is all that others see.
Records for_others(const Records& own, const std::string& owner) {
  const RunRecord& run = own.run;
  const Job& job = run.job;
  Records shared{{.id = run.id,
                  .kind = run.kind,
                  .life = run.life,
                  .machine_id = run.machine_id,
                  .series_id = run.series_id,
                  .member_number = run.member_number,
                  .image = run.image,
                  .attempt = {run.attempt.number},
                  .totals = run.totals,
                  .holder = run.holder}};
  shared.run.life.error = {mask_secrets(run.life.error.message)};
  shared.run.life.why_behind = mask_secrets(run.life.why_behind);
  shared.run.node = {run.node.lead_id, run.node.number};
  shared.run.controller.id = run.controller.id;
  shared.run.project.git = run.project.git;
  shared.run.job = {.command = masked(job.command),
                    .script = mask_secrets(job.script),
                    .params = masked(job.params),
                    .hydra_params = job.hydra_params,
                    .on = job.on,
                    .controller = job.controller,
                    .name = job.name,
                    .store = job.store,
                    .nodes = job.nodes,
                    .limits = job.limits};
  shared.machine = without_machine(run).machine;
  shared.machine.target = own.machine.target;
  shared.machine.bill = own.machine.bill;
  shared.machine.plan = own.machine.plan;
  shared.machine.plan.owner = owner;
  shared.machine.instance = {own.machine.instance.id, own.machine.instance.state, own.machine.instance.type};
  return shared;
}

Dossier dossier_for_others(Ledger& ledger, const Words& ids) {
  Dossier dossier{each_of(ids, [&](const std::string& id) { return ledger.records(id); })};
  std::string owner = environment_value("RRUN_OWNER").value_or(environment_value("USER").value_or(""));
  for (const Records& each : dossier.runs) owner = each.machine.plan.owner.empty() ? owner : each.machine.plan.owner;
  for (Records& each : dossier.runs) each = for_others(each, owner);
  return dossier;
}

Member member_for_others(const Member& member) {
  Member shared = in_outline(member);
  shared.params = masked(member.params);
  shared.state = member.state;
  shared.run_id = member.run_id;
  shared.skipped_as = member.skipped_as;
  return shared;
}

// All that a machine's record tells, which is of its own run. What that is a part of lives as long as it does.
void apply_status(Dossier& dossier, const wire::JobStatus& job, Instant written_at) {
  const bool is_over = job.phase == wire::Phase::kEnded && job.ending != wire::Ending::kReclaimed;  // else it may go on
  const bool is_alive = !is_over && is_sign_of_life(written_at);
  for (auto& [run, machine] : dossier.runs) {
    run.life = after(after(run.life, {kStartSent}), {.kind = kJobStarted, .at = job.started_at});
    const bool is_own = run.id == dossier.runs.front().run.id;
    if (is_own && is_over) {
      run.life = after(after(run.life, end_of_job({.job = job, .clock = now()}, run, false)), {kCollected});
    } else if (!is_sign_of_life(written_at)) {
      const Problem why{"the store has heard nothing of it since " + to_local_time(written_at)};
      run.life = after(run.life, {kMachineLost, Outcome::kUnknown, why, {}, written_at});
    }
    run.life = after(run.life, {.kind = kReleased, .at = written_at});
    for (Charge& charge : machine.bill.charges) {
      if (!charge.to && !is_alive) charge.to = std::max(written_at, charge.from);
    }
  }
}

// Of a series that is not over, only the members that have begun have left a record.
void fill_gaps(Ledger& ledger, const std::string& series_id, const std::vector<Member>& known) {
  for (int number = 1; number < known.back().number; ++number) {
    if (ledger.member(series_id, number)) continue;
    const Words names = each_of(known.back().params, [](auto& param) { return split_assignment(param).name + "=?"; });
    ledger.put_member(series_id, {.number = number,
                                  .name = std::to_string(number),
                                  .params = names,
                                  .state = Member::State::kSkipped,
                                  .skipped_as = Outcome::kUnknown});
  }
}

const std::string& id_of(const Records& records) { return records.run.id; }

void enter(Ledger& ledger, Dossier dossier, const std::string& store, const CloudOptions& cloud) {
  for (auto& [run, machine] : dossier.runs) {
    backend_for(run.job.on);  // a later release may have other targets
    backend_for(machine.target);
    const auto is_there = [&](const std::string& id) { return id.empty() || has(dossier.runs, id, id_of); };
    if (run.kind < RunKind::kJob || run.kind > RunKind::kController || run.machine_id != machine.id ||
        run.machine_id != run.id || !is_there(run.holder.id) || !is_there(run.series_id))
      throw Error("damaged data: a record speaks of one that it lacks");
    run.sharing.standing = Standing::kVisitor;
    run.job.results = ledger.home().run(run.id).root / "results";
    run.job.cloud = cloud;
    if (!run.job.store.empty()) run.job.store = store;
  }
  const std::string root_id = dossier.runs.at(0).run.root_id();
  for (Member& member : dossier.members) {
    if (has(dossier.runs, member.run_id, id_of) || member.run_id.empty()) continue;
    member.state = Member::State::kSkipped;  // a cached stage
    member.skipped_as = Outcome::kElsewhere;
  }
  ledger.put(root_id, dossier);
  if (!dossier.members.empty()) fill_gaps(ledger, root_id, dossier.members);
}

}  // namespace

std::string record_to_share(Ledger& ledger, const RunRecord& run) {
  Words ids = {run.id};
  for (const std::string& id : {run.holder.id, run.series_id}) {
    if (!id.empty()) ids.push_back(id);
  }
  Dossier dossier = dossier_for_others(ledger, ids);
  if (const auto member = ledger.member(run.series_id, run.member_number))
    dossier.members = {member_for_others(*member)};
  return encode_dossier(dossier);
}

void share_final_record(Ledger& ledger, const std::string& root_id) try {
  const RunRecord root = ledger.whole_run(root_id);
  const Job job = root.is_series() ? ledger.member(root_id, 1).value_or(Member()).job : root.job;
  if (job.store.empty() || root.life.stage < Stage::kReleased || !root.life.started_at) return;
  if (is_known_only_elsewhere(root.life.outcome)) return;
  Dossier dossier = dossier_for_others(ledger, (root.is_series() ? Words{root_id} : Words()) + ledger.part_ids(root));
  for_each_member(ledger, root_id, [&](const Member& member) { dossier.members.push_back(member_for_others(member)); });
  const TemporaryFolder scratch;
  write_file_atomically(scratch.path() / root_id, encode_shared_record({encode_dossier(dossier), std::nullopt, now()}));
  const std::string url = fmt::format("{}/{}/{}", job.store, kSharedRecords, root_id);
  run_s3_as(job.cloud, {"cp", scratch.path() / root_id, url}, "write " + url, {});
} catch (const Error&) {
  // Reading the store is all that a user has to be allowed.
}

void read_shared_records(Ledger& ledger, const std::string& store, const CloudOptions& cloud,
                         const CancelCheck& cancel_check) {
  const TemporaryFolder copies;
  run_s3_as(cloud, {"cp", fmt::format("{}/{}/", store, kSharedRecords), copies.path(), "--recursive"}, "read " + store,
            cancel_check);
  // Anyone who may write to the store may have put anything there, which must not hide all the rest.
  const auto unless_damaged = [](const std::function<void()>& read) {
    try {
      read();
    } catch (const Error&) {
      return;
    } catch (const std::out_of_range&) {
      return;
    }
  };
  std::multimap<Instant, SharedRecord> records;
  for (const fs::path& file : items_in(copies.path())) {
    unless_damaged([&] {
      SharedRecord record = decode_shared_record(read_file(file, 64 * kMiB));
      records.emplace(record.job ? record.written_at : record.written_at + kSharingInterval,
                      std::move(record));  // two clocks
    });
  }
  ledger.atomically([&] {
    for (const auto& timed : records) {
      unless_damaged([&, record = timed.second] {
        Dossier dossier = decode_dossier(record.dossier);
        if (record.job) apply_status(dossier, *record.job, record.written_at);
        enter(ledger, std::move(dossier), store, cloud);
      });
    }
  });
}

void read_for_report(Ledger& ledger, const RunRecord& run, const CancelCheck& cancel_check) {
  for (const std::string& id : ledger.part_ids(run)) {
    const RunRecord part = ledger.run(id);
    StoreReader reader(part, cancel_check);
    const std::optional<StoredRun> stored = part.job.store.empty() ? std::nullopt : reader.state();
    if (!stored) continue;
    const RunFiles files = ledger.home().run(id);
    make_private_folder(files.root);
    reader.copy_logs(files, stored->attempt);
    reader.copy_some(files, those_of(stored->results, [](const Entry& entry) {
                       return entry.is_file() && promise_of(name_of(entry.path)) == Promise::kLikely &&
                              is_safe_path(entry.path);
                     }));
  }
}

}  // namespace rrun
