// What a cloud knows of the user's machines, as on a computer that has never seen them.
#pragma once

#include "ledger/records.hpp"

namespace rrun {

struct SearchScope {
  std::string region;  // empty: the configured one
  std::string profile;
  bool all_regions = false;
  Words also_regions;
};

// The records that the ledger would have had.
struct Adoption {
  RunRecord run;
  MachineRecord machine;
};

struct FoundMachine {
  MachineState instance;
  std::string region;
  std::string lead_id;  // of the run
  int node = 0;
  std::string name;       // of the run
  std::string shared_id;  // see `MachineUse::shared_id`
  std::function<Adoption(const CancelCheck&)> reconstruct;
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
