#pragma once

// What the ledger stores, under the keys in record_codec.cpp. A new field needs a default that suits older records.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "job/job.hpp"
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
  kHolder,  // holds a sweep's instance, whose guests the trials are
};

struct RunRecord {
  [[nodiscard]] bool is_series() const { return kind == RunKind::kSweep || kind == RunKind::kPipeline; }
  [[nodiscard]] bool is_guest() const { return !holder_id.empty(); }
  [[nodiscard]] const std::string& visible_id() const { return lead_id.empty() ? id : lead_id; }

  std::string id;
  RunKind kind = RunKind::kJob;
  Job job;  // without tokens
  Lifecycle life;
  std::string machine_id;
  int attempts = 1;
  bool start_failed = false;  // the machine took the job but could not run it, as when Docker refuses an argument
  std::string image;          // the one that was used
  std::uint64_t upload_bytes = 0;
  std::uint64_t result_files = 0;
  std::uint64_t result_bytes = 0;
  std::uint64_t busy_files = 0;  // left out of the last copy, because the job was writing them
  std::string busy_names;        // the first few of those

  Problem trouble;  // why the last supervisor could not go on; the next one tries again
  Problem setback;  // what the present one is waiting out
  Instant
      asked_for_at;  // when a command last asked for the run, which may allow spending that rrun would not do unasked
  Request fetch;
  Request extend;
  std::optional<int> extend_disk_gib;
  Limits limits_before_extend;
  bool needs_credentials = false;  // the supervisor cannot go on with those that it has

  std::optional<int> failed_rank;
  std::optional<Instant> rank_failed_at;
  std::vector<Problem> diagnosis;

  // See nodes.hpp.
  std::string lead_id;  // empty for the lead itself
  int node = 0;
  std::string group_key;
  std::optional<MeetingPlace> meeting_place;
  bool stopped_by_other_node = false;

  // From one attempt to the next.
  bool machine_was_taken = false;  // by AWS, and the relaunch is still to be made
  std::optional<Instant> attempt_started_at;
  Seconds ran_before{0};
  std::uint64_t stdout_before = 0;
  std::uint64_t stderr_before = 0;
  std::uint64_t samples_before = 0;

  std::string workspace;  // names the folder and container that it shares with runs before and after it, if it does
  std::string setup_key;  // stands for the files that decide what --setup installs
  Words overlays;         // ids of runs whose results are laid over its folder
  bool only_in_store = false;  // its logs and results are whole there, and not yet here
  std::uint64_t downloaded_bytes = 0;

  // A dev machine.
  Request resume;
  bool is_set_up = false;  // since its job started
  bool is_synced = false;  // since its job ended
  int jupyter_port = 0;

  // A series, and those in one.
  std::string series_id;
  int parallel = 0;  // 0: not given
  bool reruns = false;
  std::string holder_id;
  int holder_attempt = 0;
  double share_of_holder = 1;
  bool may_be_repeated = false;  // it never started, through no fault of its own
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
  std::string fit;  // members with the same one can use the same machine

  State state = State::kPending;
  std::string run_id;  // the newest; for a cached stage, that of an earlier pipeline
  Problem why_skipped;
  Outcome skipped_as = Outcome::kNone;
  std::string fingerprint;  // of a stage's files and settings
};

// What will be asked of EC2, all looked up before anything is created.
struct InstancePlan {
  std::string region;
  std::string profile;
  std::string account;
  std::string owner;

  std::string type;
  std::string architecture;
  int vcpus = 0;
  int network_cards = 1;
  std::string vendor;
  std::string device_name;
  int devices = 0;

  std::string ami;
  std::string ami_name;
  std::string ssh_user;
  std::string root_device;
  int disk_gib = 0;

  std::string vpc;
  Words subnets;  // one for each zone to try
  Words zones;
  bool has_public_address = true;
  std::string tunnel;
  std::string instance_profile;
  std::string capacity_reservation;
  bool is_capacity_block = false;
  bool spot = false;
  std::map<std::string, double> spot_hourly_usd;  // by zone
  bool owns_group = true;
  std::string cidr;  // who may reach SSH: addresses, a security group, or nobody
  bool cidr_follows_caller = true;

  int nodes = 1;
  bool has_placement_group = false;
  bool has_efa = false;
  bool first_card_lacks_efa = false;

  std::optional<double> compute_hourly_usd;
  double disk_usd_per_gib_month = kDefaultDiskUsdPerGibMonth;
  double cpu_surcharge_hourly_usd = 0;  // the most that a T type adds for a busy processor

  [[nodiscard]] double disk_hourly() const { return disk_hourly_usd(disk_gib, disk_usd_per_gib_month); }

  [[nodiscard]] double address_hourly() const { return has_public_address ? kAddressHourlyUsd : 0; }

  // Compute, disk and address together. Spot counts at its ceiling, the price on demand.
  [[nodiscard]] std::optional<double> hourly_usd() const {
    return compute_hourly_usd ? std::optional(*compute_hourly_usd + disk_hourly() + address_hourly()) : std::nullopt;
  }
  // For all nodes together, so that one budget divides a cap among them.
  [[nodiscard]] std::optional<double> worst_hourly_usd() const {
    const auto usual = hourly_usd();
    return usual ? std::optional(nodes * (*usual + cpu_surcharge_hourly_usd)) : std::nullopt;
  }
};

// What was asked of EC2 and what came of it. An intent is written before its call, so a crash in between loses nothing.
struct InstanceState {
  std::optional<Instant> group_asked_at;
  std::string group;
  bool group_ready = false;
  std::size_t alternative = 0;
  std::size_t zones_refused = 0;
  int launches = 0;  // that were answered, so that each has a token of its own
  int attempt = 1;   // of the run
  std::optional<Instant> first_asked_at;
  bool is_waiting = false;                 // for capacity
  std::optional<Instant> launch_asked_at;  // stays set unless AWS has definitely refused
  std::string id;
  std::string state;  // as AWS last showed it
  std::string type;   // differs from the plan's once it was started as a cheap one
  std::string address;
  std::string volume;
  bool restarted = false;  // to collect from it, which is outside the budget
  bool placement_asked = false;
  Words batch;             // the ids of all nodes' instances
  std::string end_reason;  // AWS's code, such as Server.SpotInstanceTermination
};

// One place where AWS had no instance for us.
struct Refusal {
  std::string region;
  std::string type;
  std::string zone;
  std::string why;
  std::string cure;
  bool may_pass = false;
  std::string quota;  // its code, if that is the reason
  int vcpus = 0;
  bool is_from_planning = false;
};

// One run's use of a machine. A kept machine passes from one record to the next.
struct MachineRecord {
  // Names the keys and groups, and is in the tags.
  [[nodiscard]] const std::string& shared_id() const {
    return !lead_id.empty() ? lead_id : !first_id.empty() ? first_id : id;
  }
  [[nodiscard]] bool is_idle() const { return idle_until && heir_id.empty(); }
  std::string id;
  std::string run_id;
  std::string target;
  std::string remote_dir;
  bool holds_run = false;  // a host of the user's has a folder of the run
  InstancePlan plan;
  InstanceState instance;
  Bill bill;
  std::string lead_id;  // of the machine that launched this one and named what they share; empty for that one
  int node = 0;

  std::vector<InstancePlan> alternatives;  // in the order of trying; `plan` is one of them
  std::vector<Refusal> refusals;

  Instant budget_from;
  double spent_before = 0;  // of the run's cap, before that moment

  std::string fit;  // a launch with the same one can take it over
  std::optional<Instant> idle_until;
  std::string heir_id;
  std::string first_id;
  std::string taken_from;  // the run that had kept it
};

// The budget of the present instance: what earlier attempts have used is gone from it.
inline Budget budget_of(const RunRecord& run, const MachineRecord& machine) {
  Job job = run.job;
  if (job.limits.max_cost) *job.limits.max_cost -= std::min(machine.spent_before, *job.limits.max_cost);
  job.limits.max_time -= run.ran_before;
  return plan_budget(job, machine.plan.worst_hourly_usd(), run.upload_bytes);
}

}  // namespace rrun
