// What a cloud knows of the user's machines, as on a computer that has never seen them.
#pragma once

#include "ledger/records.hpp"

namespace rrun {

struct SearchScope {
  std::string region;  // empty: the configured one
  std::string profile;
  bool all_regions = false;
  Words also_regions;
  bool all_owners = false;
  bool is_glance = false;       // for a command that must not hang: one short try, and no accessories
  bool is_for_listing = false;  // and so for no run in particular
  std::string context;          // of a cluster
  std::string name_space;
};

struct FoundMachine {
  MachineState instance;
  std::string region;
  std::string lead_id;  // of the run
  int node = 0;
  std::string name;       // of the run
  std::string shared_id;  // see `MachineUse::shared_id`
  std::string owner;
  bool is_own = true;
  RunKind kind = RunKind::kJob;
  std::optional<RunRecord> whole;  // the little that is known of the run that this one is a part of
  std::string controller_id;       // of the controller that launched it
  bool admits_others = false;      // while it runs
  std::function<Records(const CancelCheck&)> reconstruct;  // what the ledger would have had

  [[nodiscard]] const std::string& root_id() const { return whole ? whole->id : lead_id; }
  [[nodiscard]] const std::string& root_name() const { return whole ? whole->job.name : name; }
};

// Something free of charge that was made for a machine, such as a firewall.
struct Accessory {
  std::string id;
  std::string kind;
  std::string lead_id;
  std::string shared_id;
  Instant machine_due_by;  // until then another computer may be about to launch one with it
  std::function<void(const CancelCheck&)> remove;
};

struct Discovery {
  Words regions;                       // those that were searched
  std::vector<FoundMachine> machines;  // ended ones too
  std::vector<Accessory> accessories;
  std::vector<Problem> problems;  // one for each region that could not be searched

  void add(const Discovery& more) {
    append(regions, more.regions);
    append(machines, more.machines);
    append(accessories, more.accessories);
    append(problems, more.problems);
  }
};

}  // namespace rrun
