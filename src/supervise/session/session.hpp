#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "job/payload.hpp"
#include "ledger/events.hpp"
#include "ledger/ledger.hpp"
#include "supervise/session/interrupted.hpp"
#include "supervise/session/policy.hpp"
#include "target/machine.hpp"
#include "target/registry.hpp"
#include "transport/agent_link.hpp"
#include "wire/messages.hpp"

namespace rrun {

// What all steps of one supervisor share: the run's records, its events and its machine.
class Session {
 public:
  Session(Ledger& ledger, const std::string& run_id, Words notify);

  [[nodiscard]] const RunRecord& run() const { return run_; }
  [[nodiscard]] const Job& job() const { return run_.job; }
  [[nodiscard]] Stage stage() const { return run_.life.stage; }
  [[nodiscard]] const Traits& traits() const { return traits_of(run_.job); }
  [[nodiscard]] const RunFiles& files() const { return files_; }
  [[nodiscard]] const Words& notify() const { return notify_; }  // the URLs, if this supervisor was given them
  MachineRecord machine_record() { return ledger_.machine(run_.machine_id); }
  std::vector<RunRecord> all_nodes() { return ledger_.nodes(run_.visible_id()); }
  Ledger& ledger() { return ledger_; }
  EventLog& events() { return events_; }
  Machine& machine() { return *machine_; }

  // Picks up what commands have written meanwhile.
  void refresh() { run_ = ledger_.run(run_.id); }
  void update(const std::function<void(RunRecord&)>& change) { run_ = ledger_.update_run(run_.id, change); }
  void record(const LifecycleEvent& event) { run_ = ledger_.record(run_.id, event); }
  void set_has_remote_folder(bool holds);

  [[nodiscard]] bool cancel_requested() const;

  // Until the job may have started, ends any wait on a cancel, when another node has given up, or when start-up has run
  // out of time. After that there are results to save, and nothing is cut short.
  CancelCheck cancel_check();

  void forget_deadline() { start_by_ = kNever; }
  void ignore_cancel_and_deadline() { ignores_cancel_and_deadline_ = true; }

  // Says what the supervisor is waiting out, unless it has just done so. That lasts until `note_progress`.
  void note_setback(const Error& error);
  void note_progress();

  // Whether this computer may have slept, or been cut off, while the present machine was waiting for its job.
  [[nodiscard]] bool was_away() const { return was_away_; }
  void note_absence() { was_away_ = true; }
  void forget_absence() {
    was_away_ = false;
    awake_at_ = now();
  }

  // What the machine is to enforce, counted from now.
  wire::Terms terms();
  void note_deadline(const wire::Terms& terms);  // in the bill, before new ones are sent
  wire::Hello hello();

  // With these terms, also from a computer that would otherwise leave them as they are.
  wire::Hello hello_with_terms();
  wire::Hello with_papers(wire::Hello hello);

  [[nodiscard]] std::string name_as_collector() const;

  // Takes in what other computers have left on the machine. It replaces `machine()`. False if no run there has any.
  bool read_papers(AgentLink& link, int revision);

  // Whether the end of a reservation comes before its limits.
  bool is_cut_short();

  // Whether a machine that its cloud has taken would be replaced.
  [[nodiscard]] bool has_retries() const { return may_relaunch(run_, cancel_requested()); }

 private:
  void open_own_machine();
  wire::CollectorWish wish_to_collect();

  Ledger& ledger_;
  RunRecord run_;
  Words notify_;
  RunFiles files_;
  EventLog events_;
  std::unique_ptr<Machine> machine_;
  Instant start_by_ = kNever;
  Instant next_refresh_at_;
  bool ignores_cancel_and_deadline_ = false;
  bool was_away_ = run_.attempt.number > 1;  // a supervisor before this one has died
  Instant awake_at_ = now();
  std::string last_setback_;
};

}  // namespace rrun
