#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ledger/database.hpp"
#include "ledger/home.hpp"
#include "ledger/nodes.hpp"
#include "ledger/records.hpp"

namespace rrun {

// The record of all runs and machines, shared by every rrun process of the user.
class Ledger {
 public:
  explicit Ledger(Home home);

  [[nodiscard]] const Home& home() const { return home_; }

  // Adds them, or replaces those of the same id.
  void put(const Records& records);
  void put(const std::string& series_id, const Dossier& dossier);

  RunRecord run(const std::string& id);
  MachineRecord machine(const std::string& id);
  Records records(const std::string& id);
  bool has_run(const std::string& id);

  // All nodes of a lead, itself first. For a further node, just that one.
  std::vector<RunRecord> nodes(const std::string& id);
  Words node_ids(const std::string& id) { return each_of(nodes(id), &RunRecord::id); }
  RunRecord whole_run(const std::string& id) { return combine_nodes(nodes(id)); }

  // `reference` is an id, `last`, a name (of its newest run) or the start of one id.
  std::optional<RunRecord> find_run(const std::string& reference);

  // Oldest first. Only the last lists further nodes.
  std::vector<RunRecord> runs();
  Words run_ids();                  // of the same, so that only one need be in memory
  Words newest_run_ids(int count);  // and all that are unsettled, but none of a series
  std::vector<RunRecord> unsettled_runs();

  Words ids_from(std::size_t position);  // of all runs, in the order of their coming

  // Those that `submitter` is to hand to a scheduler with itself, in the order of their coming.
  std::vector<RunRecord> submitted_with(const RunRecord& submitter);
  // The runs that a series has launched, and its controllers.
  Words ids_in_series(const std::string& series_id);
  std::vector<RunRecord> unsettled_in_series(const std::string& series_id);

  // Those, or its nodes, and its controllers.
  Words part_ids(const RunRecord& run);
  // All that the user's launch of `root_id` consists of: its nodes, the runs of its series, and its controller.
  std::vector<RunRecord> unsettled_parts(const std::string& root_id);

  void put_member(const std::string& series_id, const Member& member);
  std::optional<Member> member(const std::string& series_id, int number);
  // Those that were written since the call that left `cursor` as it is. It starts at 0.
  std::vector<Member> changed_members(const std::string& series_id, std::int64_t& cursor);
  std::vector<Member> members_like(const std::string& fingerprint);  // newest first

  // All of `body` takes effect, or none. Then those who wait for its runs are woken.
  void atomically(const std::function<void()>& body);

  // For many reads that take no time, since writers wait meanwhile.
  void while_reading(const std::function<void()>& body) { database_.while_reading(body); }

  // `change` sees the newest record, and the result is returned once it is on the disk.
  RunRecord update_run(const std::string& id, const std::function<void(RunRecord&)>& change);
  MachineRecord update_machine(const std::string& id, const std::function<void(MachineRecord&)>& change);

  RunRecord record(const std::string& run_id, const LifecycleEvent& event);

 private:
  std::vector<RunRecord> select_runs(const std::string& condition, const Words& values = {});
  std::string select_one(const std::string& table, const std::string& id);
  std::string stored_member(const std::string& series_id, int number);

  Home home_;
  Database database_;
  std::set<std::string> changed_;  // the runs that the open transaction has written
};

// For a new attempt, whose machine counts its output from nothing.
void count_logs_as_earlier(Attempt& attempt, const RunFiles& files);

// Calls `take` with each member in turn, so that only one is in memory.
void for_each_member(Ledger& ledger, const std::string& series_id, const std::function<void(Member&)>& take);

}  // namespace rrun
