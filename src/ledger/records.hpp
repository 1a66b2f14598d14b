#pragma once

// What the ledger stores. Fields may be added, with a default that is right for older records; none is renamed.

#include <cstdint>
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

struct RunRecord {
  [[nodiscard]] const std::string& visible_id() const { return lead_id.empty() ? id : lead_id; }

  std::string id;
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
  Problem trouble;               // why the last supervisor could not go on; the next one tries again
  Request fetch;
  Request extend;
  std::optional<int> extend_disk_gib;
  Limits limits_before_extend;
  bool needs_credentials = false;  // the supervisor reaches neither the machine nor, with its own credentials, AWS

  std::optional<int> failed_rank;
  std::optional<Instant> rank_failed_at;
  std::vector<Problem> diagnosis;

  // See nodes.hpp.
  std::string lead_id;  // empty for the lead itself
  int node = 0;
  std::string group_key;
  std::optional<MeetingPlace> meeting_place;
  bool stopped_by_other_node = false;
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
  bool owns_group = true;
  std::string cidr;
  bool cidr_follows_caller = true;

  int nodes = 1;
  bool has_placement_group = false;
  bool has_efa = false;

  std::optional<double> compute_hourly_usd;
  double disk_usd_per_gib_month = kDefaultDiskUsdPerGibMonth;
  double cpu_surcharge_hourly_usd = 0;  // the most that a T type adds for a busy processor

  [[nodiscard]] double disk_hourly() const { return disk_hourly_usd(disk_gib, disk_usd_per_gib_month); }

  // Compute, disk and address together.
  [[nodiscard]] std::optional<double> hourly_usd() const {
    return compute_hourly_usd ? std::optional(*compute_hourly_usd + disk_hourly() + kAddressHourlyUsd) : std::nullopt;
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
  std::size_t zones_refused = 0;
  std::optional<Instant> launch_asked_at;  // stays set unless AWS has definitely refused
  std::string id;
  std::string state;  // as AWS last showed it
  std::string type;   // differs from the plan's once it was started as a cheap one
  std::string address;
  std::string volume;
  bool restarted = false;  // to collect from it, which is outside the budget
  bool placement_asked = false;
  Words batch;  // the ids of all nodes' instances
};

struct MachineRecord {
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
};

}  // namespace rrun
