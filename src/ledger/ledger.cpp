#include "ledger/ledger.hpp"

#include <algorithm>

#include "base/bell.hpp"
#include "base/files.hpp"
#include "ledger/record_codec.hpp"

namespace rrun {
namespace {

// Add to the end only: a ledger's format version is the number of these that it has been through.
Words migrations() {
  return {R"(
    CREATE TABLE runs (
      number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, name BLOB NOT NULL, lead BLOB NOT NULL, series BLOB NOT NULL,
      settled INTEGER NOT NULL DEFAULT 0, record BLOB NOT NULL);
    CREATE INDEX unsettled_runs ON runs (number) WHERE settled = 0;
    CREATE INDEX nodes_of_runs ON runs (lead);
    CREATE INDEX runs_of_series ON runs (series, settled);
    CREATE TABLE members (
      series BLOB NOT NULL, number BLOB NOT NULL, fingerprint BLOB NOT NULL, record BLOB NOT NULL,
      UNIQUE (series, number));
    CREATE INDEX members_by_fingerprint ON members (fingerprint);
    CREATE TABLE machines (id BLOB PRIMARY KEY, record BLOB NOT NULL);)"};
}

fs::path prepare(const Home& home) {
  for (const fs::path& folder : {home.root, home.runs(), home.machines()}) make_private_folder(folder);
  std::error_code not_ours;
  fs::permissions(home.root, fs::perms::owner_all, not_ours);
  return home.ledger();
}

}  // namespace

Ledger::Ledger(Home home) : home_(std::move(home)), database_(prepare(home_), migrations()) {}

void Ledger::atomically(const std::function<void()>& body) {
  database_.transaction(body);
  if (database_.is_in_transaction()) return;
  for (const std::string& id : std::exchange(changed_, {})) ring_bells(home_.run(id).root);
}

void Ledger::put(const Records& records) {
  const RunRecord& run = records.run;
  atomically([&] {
    database_.query(fmt::format(R"(
      INSERT INTO runs (id, name, lead, series, record, settled) VALUES (?1, ?2, ?3, ?4, ?5, {0:d})
      ON CONFLICT (id) DO UPDATE SET name = ?2, lead = ?3, series = ?4, record = ?5, settled = {0:d})",
                                run.life.stage == Stage::kSettled),
                    {run.id, run.job.name, run.visible_id(), run.series_id, encode_record(run)});
    database_.query("INSERT OR REPLACE INTO machines (id, record) VALUES (?, ?)",
                    {records.machine.id, encode_record(records.machine)});
    changed_.insert({run.id, run.root_id()});
  });
}

void Ledger::put(const std::string& series_id, const Dossier& dossier) {
  atomically([&] {
    for (const Records& records : dossier.runs) put(records);
    for (const Member& member : dossier.members) put_member(series_id, member);
  });
}

std::string Ledger::select_one(const std::string& table, const std::string& id) {
  Words rows = database_.query(fmt::format("SELECT record FROM {} WHERE id = ?", table), {id});
  if (rows.empty())
    throw Error(fmt::format("{} is no longer in this computer's records", id),
                "`rrun machines` finds instances by their tags.");
  return std::move(rows.front());
}

std::vector<RunRecord> Ledger::select_runs(const std::string& condition, const Words& values) {
  return each_of(database_.query("SELECT record FROM runs " + condition, values), decode_run);
}

RunRecord Ledger::run(const std::string& id) { return decode_run(select_one("runs", id)); }

MachineRecord Ledger::machine(const std::string& id) { return decode_machine(select_one("machines", id)); }

Records Ledger::records(const std::string& id) {
  RunRecord found = run(id);
  MachineRecord its_machine = machine(found.machine_id);
  return {std::move(found), std::move(its_machine)};
}

bool Ledger::has_run(const std::string& id) {
  return !database_.query("SELECT 1 FROM runs WHERE id = ?", {id}).empty();
}

std::vector<RunRecord> Ledger::nodes(const std::string& id) {
  std::vector<RunRecord> found = select_runs("WHERE id = ?1 OR lead = ?1", {id});
  std::ranges::sort(found, {}, [](const RunRecord& run) { return run.node.number; });
  return found.empty() ? std::vector{run(id)} : found;
}

std::optional<RunRecord> Ledger::find_run(const std::string& reference) {
  if (reference.empty()) return std::nullopt;
  auto found =
      reference == "last"
          ? select_runs("WHERE lead = id AND length(series) = 0 ORDER BY number DESC LIMIT 1")
          : select_runs(
                "WHERE id = ?1 OR (name = ?1 AND lead = id) ORDER BY id = ?1 DESC, length(series), number DESC LIMIT 1",
                {reference});
  if (found.empty() && reference != "last")
    found = select_runs("WHERE substr(id, 1, length(?1)) = ?1 AND lead = id LIMIT 2", {reference});
  if (found.size() > 1) {
    throw Error(
        fmt::format("{} fits more than one run, such as {} and {}", in_quotes(reference), found[0].id, found[1].id),
        "Give more of the id.");
  }
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<RunRecord> Ledger::runs() {
  return each_of(run_ids(), [this](const std::string& id) { return run(id); });
}

Words Ledger::run_ids() {
  return database_.query("SELECT id FROM runs WHERE lead = id OR lead NOT IN (SELECT id FROM runs) ORDER BY number");
}

std::vector<RunRecord> Ledger::unsettled_runs() { return select_runs("WHERE settled = 0 ORDER BY number"); }

Words Ledger::newest_run_ids(int count) {
  return database_.query(fmt::format(R"(
    SELECT id FROM runs WHERE number IN (
      SELECT * FROM (SELECT number FROM runs WHERE lead = id AND length(series) = 0 ORDER BY number DESC LIMIT {})
      UNION SELECT number FROM runs WHERE settled = 0)
    AND length(series) = 0 AND (lead = id OR lead NOT IN (SELECT id FROM runs)) ORDER BY number)",
                                     count));
}

Words Ledger::ids_from(std::size_t position) {
  return database_.query("SELECT id FROM runs ORDER BY number LIMIT -1 OFFSET CAST(CAST(? AS TEXT) AS INTEGER)",
                         {std::to_string(position)});
}

std::vector<RunRecord> Ledger::unsettled_parts(const std::string& root_id) {
  return select_runs("WHERE (lead = ?1 OR series = ?1) AND settled = 0 ORDER BY number", {root_id});
}

std::vector<RunRecord> Ledger::submitted_with(const RunRecord& submitter) {
  return those_of(unsettled_parts(submitter.root_id()), [&](const RunRecord& run) {
    return run.queue.submitter_id == submitter.id && run.life.stage == Stage::kPreparing;
  });
}

Words Ledger::ids_in_series(const std::string& series_id) {
  return database_.query("SELECT id FROM runs WHERE series = ? ORDER BY number", {series_id});
}

Words Ledger::part_ids(const RunRecord& run) {
  if (run.is_series()) return ids_in_series(run.id);
  return run.controller.id.empty() ? node_ids(run.id) : node_ids(run.id) + ids_in_series(run.id);
}

std::vector<RunRecord> Ledger::unsettled_in_series(const std::string& series_id) {
  return select_runs("WHERE series = ? AND settled = 0 ORDER BY number", {series_id});
}

void Ledger::put_member(const std::string& series_id, const Member& member) {
  atomically([&] {
    const std::string stored = stored_member(series_id, member.number);
    database_.query("INSERT OR REPLACE INTO members (series, number, fingerprint, record) VALUES (?, ?, ?, ?)",
                    {series_id, std::to_string(member.number), member.fingerprint, encode_record(member, stored)});
    changed_.insert(series_id);
  });
}

// Empty if there is none.
std::string Ledger::stored_member(const std::string& series_id, int number) {
  const Words rows = database_.query("SELECT record FROM members WHERE series = ? AND number = ?",
                                     {series_id, std::to_string(number)});
  return rows.empty() ? "" : rows.front();
}

std::optional<Member> Ledger::member(const std::string& series_id, int number) {
  const std::string stored = stored_member(series_id, number);
  return stored.empty() ? std::nullopt : std::optional(decode_member(stored));
}

std::vector<Member> Ledger::changed_members(const std::string& series_id, std::int64_t& cursor) {
  const std::string before = std::to_string(cursor);
  cursor = std::stoll(database_.query("SELECT coalesce(max(rowid), 0) FROM members").front());
  return each_of(
      database_.query("SELECT record FROM members WHERE rowid > CAST(CAST(? AS TEXT) AS INTEGER) AND series = ?",
                      {before, series_id}),
      decode_member);
}

std::vector<Member> Ledger::members_like(const std::string& fingerprint) {
  return each_of(database_.query("SELECT record FROM members WHERE fingerprint = ? ORDER BY rowid DESC", {fingerprint}),
                 decode_member);
}

RunRecord Ledger::update_run(const std::string& id, const std::function<void(RunRecord&)>& change) {
  RunRecord record;
  atomically([&] {
    const std::string stored = select_one("runs", id);
    record = decode_run(stored);
    const Stage stage = record.life.stage;
    const bool was_parked = record.life.parked;
    change(record);
    if (record.life.stage != stage) record.health.setback = record.health.stall_reason = {};  // those of the last step
    // The results of the work are on the controller, so to the user it is the work that parks.
    if (record.kind == RunKind::kController && record.life.parked != was_parked)
      update_run(record.series_id, [&](RunRecord& work) { work.life.parked = record.life.parked; });
    database_.query(
        fmt::format("UPDATE runs SET record = ?, settled = {:d} WHERE id = ?", record.life.stage == Stage::kSettled),
        {encode_record(record, stored), id});
    changed_.insert(id);
  });
  return record;
}

MachineRecord Ledger::update_machine(const std::string& id, const std::function<void(MachineRecord&)>& change) {
  MachineRecord record;
  atomically([&] {
    record = machine(id);
    change(record);
    database_.query("UPDATE machines SET record = ? WHERE id = ?", {encode_record(record), id});
    changed_.insert(record.run_id);
  });
  return record;
}

void count_logs_as_earlier(Attempt& attempt, const RunFiles& files) {
  attempt.stdout_before = size_or_zero(files.stdout_log());
  attempt.stderr_before = size_or_zero(files.stderr_log());
  attempt.samples_before = size_or_zero(files.samples());
  attempt.metrics_before = size_or_zero(files.metrics());
  attempt.marks_before = size_or_zero(files.marks());
}

void for_each_member(Ledger& ledger, const std::string& series_id, const std::function<void(Member&)>& take) {
  for (int number = 1; auto member = ledger.member(series_id, number); ++number) take(*member);
}

RunRecord Ledger::record(const std::string& run_id, const LifecycleEvent& event) {
  return update_run(run_id, [&](RunRecord& changed) { changed.life = after(changed.life, event); });
}

}  // namespace rrun
