#pragma once

// What the ledger stores, under the keys in record_codec.cpp. A new field needs a default that suits older records.

#include <cstdint>
#include <optional>
#include <string>

#include "base/screen.hpp"
#include "job/job.hpp"
#include "job/project.hpp"
#include "ledger/bill.hpp"
#include "ledger/lifecycle.hpp"

namespace rrun {

// Something that a command asks of the supervisor, and then waits for.
struct Request {
  int asked = 0;
  int answered = 0;
  Problem problem;

  [[nodiscard]] bool is_pending() const { return answered < asked; }
};

// What a node that is ready to start tells the others.
struct MeetingPlace {
  std::string address;
  std::vector<int> ports;
  int procs = 1;
};

// Stored by number: add to the end only.
enum class RunKind {
  kJob,
  kDev,    // lasts as long as its machine, through every parking
  kSweep,  // these two have members, and no machine
  kPipeline,
  kHolder,      // holds a sweep's instance, whose guests the trials are
  kController,  // its job supervises the run that it is a part of
};

// A run makes a further one when its cloud has taken its machine, or when a dev machine is resumed.
struct Attempt {
  int number = 1;
  std::optional<Instant> started_at;
  bool start_failed = false;       // the machine took the job but could not run it, as when Docker refuses an argument
  bool may_be_repeated = false;    // it never started, through no fault of its own
  bool machine_was_taken = false;  // and the relaunch is still to be made
  std::optional<Instant> stopped_at;  // if the machine could still tell, which may be long afterwards

  // Of the earlier ones.
  Seconds ran_before{0};
  std::uint64_t stdout_before = 0;
  std::uint64_t stderr_before = 0;
  std::uint64_t samples_before = 0;
  std::uint64_t marks_before = 0;
  std::uint64_t metrics_before = 0;
};

struct FileTotals {
  std::uint64_t upload_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  std::uint64_t result_files = 0;
  std::uint64_t result_bytes = 0;
  std::uint64_t busy_files = 0;  // left out of the last copy, because the job was writing them
  std::string busy_names;        // the first few of those
  bool only_in_store = false;    // logs and results are whole there, and not yet here
};

struct Requests {
  Instant asked_for_at;  // by a command, which may allow spending that rrun would not do unasked
  Request fetch;
  Request resume;  // a dev machine
  Request park;
  Request extend;
  std::optional<int> extend_disk_gib;
  Limits limits_before_extend;
  Request order;  // for a controller to carry out
  Words orders;   // all that were asked, in their turn
};

// Of the run's supervisor.
struct Health {
  Problem stall_reason;            // why the last one could not go on; the next one tries again
  Problem setback;                 // what the present one is waiting out
  bool needs_credentials = false;  // it cannot go on with those that it has
};

// Why the job has failed.
struct JobFailure {
  std::optional<int> rank;  // the first
  std::optional<Instant> rank_failed_at;
  std::vector<Problem> diagnosis;
};

// What the job's folder is made of, besides the source.
struct Reuse {
  std::string workspace;  // names the folder and container that it shares with runs before and after it, if it does
  std::string setup_key;  // stands for the files that decide what --setup installs
  Words overlays;         // ids of runs whose results are laid over its folder
};

// See nodes.hpp.
struct NodePart {
  std::string lead_id;  // empty for the lead itself
  int number = 0;
  std::string group_key;
  std::optional<MeetingPlace> meeting_place;
  bool stopped_by_other_node = false;
};

// For a run that a scheduler has.
struct QueuePart {
  std::string submitter_id;          // of the run that hands this one in with itself; empty if there is no other
  Words stages_there;                // earlier ones, whose results the job finds on the cluster
  std::size_t series_ends_with = 0;  // see `wire::Submit`
  Instant submitted_at;
  Seconds time_limit = kForever;  // of each of its jobs
  std::string job;                // these four are as in `wire::QueueStatus`
  std::string why;
  std::optional<Instant> expected_at;
  int tries = 0;

  bool operator==(const QueuePart&) const = default;
};

struct DevState {
  bool is_set_up = false;  // since its job started
  bool is_synced = false;  // since its job ended
  int jupyter_port = 0;
};

struct SeriesSettings {
  int parallel = 0;  // 0: not given
  bool reruns = false;
};

// The run on whose machine a trial is a guest.
struct HolderLink {
  std::string id;
  int attempt = 0;
  double share = 1;
};

// What this computer is to a run. Stored by number: add to the end only.
enum class Standing {
  kLauncher,  // only this one starts jobs and machines
  kVisitor,   // has found it in the account, where the launcher may be seeing to it too
  kHeir,      // has found it there, and there is no launcher any more
};

// See docs/internals/away.md.
struct Sharing {
  Standing standing = Standing::kLauncher;
  std::string computer;        // what this one calls itself to the run's machine
  bool wants_results = false;  // a visitor only looks, until a command says otherwise
  bool has_caught_up = false;  // with the output that the machine had at the first look
  int revision = 0;            // of the limits, which any computer may raise
};

struct ControllerLink {
  std::string id;         // of the controller's own run
  bool is_there = false;  // the controller supervises the run, and this record is a copy of its own
  Lifecycle life;         // as it is there
  std::string digest;     // of the record there, if all of its logs came with it
  std::string offered;    // the version of the results there
  std::string received;

  [[nodiscard]] bool lacks_results() const { return is_there && offered != received; }
};

struct RunRecord {
  [[nodiscard]] bool is_series() const { return kind == RunKind::kSweep || kind == RunKind::kPipeline; }
  [[nodiscard]] bool is_guest() const { return !holder.id.empty(); }
  [[nodiscard]] const std::string& visible_id() const { return node.lead_id.empty() ? id : node.lead_id; }
  // Of what the user launched.
  [[nodiscard]] const std::string& root_id() const { return series_id.empty() ? visible_id() : series_id; }
  [[nodiscard]] const std::string& supervised_id() const { return controller.is_there ? controller.id : id; }
  [[nodiscard]] bool is_launched_here() const { return sharing.standing == Standing::kLauncher; }
  [[nodiscard]] bool may_collect() const {
    return sharing.standing != Standing::kVisitor || sharing.wants_results || requests.fetch.is_pending();
  }
  [[nodiscard]] int attempts() const { return attempt.number + std::max(queue.tries - 1, 0); }
  // It serves other runs, and users do not see it as one.
  [[nodiscard]] bool is_helper() const { return kind == RunKind::kHolder || kind == RunKind::kController; }

  std::string id;
  RunKind kind = RunKind::kJob;
  Job job;  // without tokens
  Lifecycle life;
  std::string machine_id;
  std::string series_id;  // of which it is a part
  int member_number = 0;
  std::string image;  // the one that was used
  std::string image_digest;
  bool skipped_entrypoint = false;  // that image has one, which the job did not go through
  bool is_end_notified = false;     // by its machine or by a supervisor
  Project project;
  std::optional<Screen> screen;  // of the terminal that the job has, as it was at the launch

  std::map<std::string, Seconds> startup;  // of the first attempt: by `Event::phase`, and "setup" with --deps

  Attempt attempt;
  FileTotals totals;
  Requests requests;
  Health health;
  JobFailure failure;
  Reuse reuse;
  NodePart node;
  HolderLink holder;
  QueuePart queue;
  DevState dev;
  SeriesSettings series;
  Sharing sharing;
  ControllerLink controller;
};

// One trial of a sweep, or one stage of a pipeline.
struct Member {
  enum class State { kPending, kLaunched, kCached, kSkipped };  // stored by number

  int number = 0;  // from 1
  std::string name;
  Words params;
  Job job;
  std::string snapshot;  // its folder among the series' files
  std::string setup_key;
  std::uint64_t upload_bytes = 0;
  std::string reuse_key;  // members with the same one can use the same machine

  State state = State::kPending;
  std::string run_id;  // the newest; for a cached stage, that of an earlier pipeline
  Problem why_skipped;
  Outcome skipped_as = Outcome::kNone;
  std::string fingerprint;  // of a stage's files and settings
  Project project;

  // For a trial of a stage that has a matrix.
  std::string stage;
  int parallel = 0;
  bool is_best = false;  // and so the one whose results the next stage has

  [[nodiscard]] bool is_trial() const { return !params.empty(); }
  [[nodiscard]] const std::string& stage_name() const { return stage.empty() ? name : stage; }
};

// What machine a run is to get, as far as that matters outside its backend. Empty for a host of the user's.
struct MachinePlan {
  std::string account;
  std::string owner;
  std::string region;
  std::string type;
  std::string architecture;
  std::string system_image;
  std::string system_image_name;
  std::string vendor;
  std::string device_name;
  int devices = 0;
  int disk_gib = 0;
  int nodes = 1;
  bool spot = false;
  bool has_public_address = true;

  std::optional<double> compute_hourly_usd;
  double disk_usd_per_gib_month = kDefaultDiskUsdPerGibMonth;
  double cpu_surcharge_hourly_usd = 0;    // the most that a busy processor adds
  std::optional<double> free_processors;  // how many may be busy, on average, before it does
  int disk_mibps = kIncludedDiskMibps;    // its throughput at present
  int other_disks_gib = 0;                // that come with the system image
  std::optional<double> spot_usd;         // in the cheapest zone, when the plan was made
  std::optional<double> spot_limit_usd;   // above which the cloud takes the machine back rather than bill more
  Instant ends_at = kNever;               // when the cloud is going to end it, less the time that a power-off takes

  [[nodiscard]] double disk_hourly() const {
    return disk_hourly_usd(disk_gib + other_disks_gib, disk_mibps, disk_usd_per_gib_month);
  }
  [[nodiscard]] double address_hourly() const { return has_public_address ? kAddressHourlyUsd : 0; }

  // Compute, disk and address together. Spot counts at its limit, or else at the price on demand.
  [[nodiscard]] std::optional<double> hourly_usd() const {
    const std::optional<double> compute = spot_limit_usd ? spot_limit_usd : compute_hourly_usd;
    return compute ? std::optional(*compute + disk_hourly() + address_hourly()) : std::nullopt;
  }

  // For all nodes together, so that one budget divides a cap among them.
  [[nodiscard]] std::optional<double> worst_hourly_usd() const {
    const auto usual = hourly_usd();
    return usual ? std::optional(nodes * (*usual + cpu_surcharge_hourly_usd)) : std::nullopt;
  }
};

// The machine that was acquired, as its cloud last showed it.
struct MachineState {
  std::string id;
  std::string state;  // pending, running, stopping, stopped, shutting-down or terminated: programs read these words
  std::string type;   // differs from the plan's once it was started as a cheap one
  std::string address;
  std::string volume;
  std::optional<Instant> launch_asked_at;  // written before the call, and unset only by a definite refusal
  int attempt = 1;                         // of the run
  bool started_for_collection = false;     // which is outside the budget

  [[nodiscard]] bool is_running() const { return state == "running"; }
  [[nodiscard]] bool is_stopped() const { return state == "stopped"; }
  [[nodiscard]] bool is_parked() const { return state == "stopping" || is_stopped(); }
  [[nodiscard]] bool is_ended() const { return state == "shutting-down" || state == "terminated"; }
};

// A machine that --keep leaves idle passes from one record to the next.
struct Keeping {
  std::string reuse_key;  // a launch with the same one can take it over
  std::optional<Instant> idle_until;
  std::string successor_id;
  std::string first_id;
  std::string previous_run_id;  // that had kept it
};

// One run's use of a machine.
struct MachineUse {
  // Of all records that use the machine, or were launched with it. It names keys and firewalls.
  [[nodiscard]] const std::string& shared_id() const {
    return !lead_id.empty() ? lead_id : !keep.first_id.empty() ? keep.first_id : id;
  }
  [[nodiscard]] bool is_idle() const { return keep.idle_until && keep.successor_id.empty(); }
  // For a new instance, or a new start of one, which gets what is left of the cap.
  void begin_budget() {
    budget_from = now();
    spent_before = bill.total(budget_from).value_or(0);
  }

  std::string id;
  std::string run_id;
  std::string target;
  std::string remote_dir;
  bool has_remote_folder = false;  // a host of the user's has a folder of the run
  std::string lead_id;  // of the machine that launched this one and named what they share; empty for that one
  int node = 0;

  Bill bill;
  Instant budget_from;
  double spent_before = 0;  // of the run's cap, before that moment
  Keeping keep;

  std::string stored;  // the record as it was read, with the keys that only its backend knows
};

struct MachineRecord : MachineUse {
  MachinePlan plan;
  MachineState instance;
};

struct Records {
  RunRecord run;
  MachineRecord machine;
};

// For a run that has no machine, so that no reader needs to ask whether there is one.
inline Records without_machine(const RunRecord& run) {
  Records records{run};
  records.machine.id = records.machine.run_id = run.id;
  records.machine.target = "local";
  return records;
}

// Records on their way from one ledger to another.
struct Dossier {
  std::vector<Records> runs;
  std::vector<Member> members;  // of the series among them, or of which they are a part
};

// The budget of the present instance: what earlier attempts have used is gone from it.
inline Budget budget_of(const RunRecord& run, const MachineRecord& machine) {
  Job job = run.job;
  if (job.limits.max_cost) *job.limits.max_cost -= std::min(machine.spent_before, *job.limits.max_cost);
  job.limits.max_time -= run.attempt.ran_before;
  const Instant launched_at = machine.instance.launch_asked_at ? machine.budget_from : now();
  return plan_budget(job, machine.plan.worst_hourly_usd(), run.totals.upload_bytes, machine.plan.ends_at - launched_at);
}

}  // namespace rrun
