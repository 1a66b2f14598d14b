#pragma once

#include <map>
#include <memory>

#include "agent/state/run_state.hpp"
#include "metrics/journal.hpp"
#include "target/discovery.hpp"
#include "wire/messages.hpp"

namespace rrun::sim {

using Files = std::map<std::string, std::string>;

// The job of every story. Each step writes a line and a file, and it goes on after the files that it finds.
struct Program {
  std::string name;
  int steps = 2;
  Seconds step_time = 3min;
  int exit_code = 0;
  std::string needed_file;  // of an earlier stage
  int merit = 0;            // which it logs as its accuracy

  [[nodiscard]] Words command() const;
  static Program of(const Words& command);
  [[nodiscard]] std::string file_of_step(int step) const { return fmt::format("{}-{}.txt", name, step); }
};

inline constexpr int kExitForMissingFile = 66;

struct Computer;

// What a cluster's scheduler knows of a run.
struct InQueue {
  wire::Start start;
  Words after;        // the runs of earlier stages
  Instant starts_at;  // never, while it runs
  Instant stopped_at;
  int tries = 0;
};

// One run's folder on a machine. It outlives the machine, as the truth about what happened there.
struct RemoteRun {
  std::string id;
  agent::RunState state;
  std::map<std::string, Files> uploads;  // by the name of the overlay
  std::string group;
  Program program;
  int step = 0;
  Instant next_step_at = kNever;
  std::optional<wire::Ending> stopping_for;
  bool is_resting = false;  // it has no steps left, and waits to be stopped
  std::vector<int> started_attempts;
  Seconds time_run{0};
  std::string output;
  MetricSources metrics;
  JournalWriter writer;
  std::string journal;
  Files results;
  std::string papers;
  std::optional<InQueue> queue;
  Computer* controller = nullptr;  // if that is what its job is
  std::function<void()> at_end;

  [[nodiscard]] bool is_waiting() const { return queue && is_finite(queue->starts_at); }
  [[nodiscard]] bool is_running() const { return state.job.phase == wire::Phase::kRunning && !is_waiting(); }
};

// A machine with its guard, its agent and its jobs. The deadlines are those of the real agent.
struct Instance {
  enum class State { kOn, kStopped, kEnded };

  std::string id;
  std::string token;
  bool is_spot = false;
  State state = State::kOn;
  bool parks = false;  // when it powers off
  Instant reachable_at;
  Instant boot_deadline = kNever;
  Instant taken_at = kNever;

  bool has_notice = false;
  bool was_taken = false;
  int boots = 1;

  // What its cloud tells other computers.
  FoundMachine tags;
  MachinePlan plan;
  std::string note;
  bool is_cleaned_up = false;

  // Of the present or the last stretch in which it was on.
  Instant on_since;
  std::optional<Instant> off_since;
  double hourly_usd = 0;
  bool is_outside_cap = false;
  Instant last_used_at;
  Instant ended_at;

  double usd = 0;
  double usd_outside_cap = 0;
  Seconds longest_unused{0};

  std::map<std::string, std::shared_ptr<RemoteRun>> folders;
  std::vector<std::shared_ptr<RemoteRun>> all_runs;
  std::shared_ptr<RemoteRun> guarded;

  [[nodiscard]] Instant next_event() const;
  void catch_up(Instant now);
  void boot(Instant now, Instant deadline, double price);
  void power_off(Instant now, bool ends);

  void start_job(RemoteRun& run, const wire::Start& start, Instant now) const;
  static void end_job(RemoteRun& run, wire::Ending ending, int exit_code, Instant now);
  static void stop_job(RemoteRun& run, wire::Ending reason, Instant now);

  // As a cluster. A job waits a while for each try.
  void submit(const wire::Enlist& run, const wire::Submit& order, Instant now);
  void preempt(const RemoteRun& run, Instant now) const;

  // As a pod.
  bool was_evicted = false;
  [[nodiscard]] bool is_pod() const { return plan.compute_hourly_usd == 0; }

 private:
  [[nodiscard]] Instant guard_deadline() const;
  [[nodiscard]] Instant idle_deadline(const RemoteRun& run) const;
  [[nodiscard]] Instant next_stop(const RemoteRun& run) const;
  void advance(RemoteRun& run, Instant now);
  void schedule(RemoteRun& run, Instant now) const;
  void take_step(RemoteRun& run, Instant now) const;
};

}  // namespace rrun::sim
