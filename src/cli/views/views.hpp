#pragma once

// What reports are made from, whether they are printed as text or as JSON.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "control/launch.hpp"
#include "ledger/ledger.hpp"

namespace rrun::cli {

struct RunView {
  RunRecord run;
  MachineRecord machine;
  bool supervised = false;
  RunFiles files;
  bool is_handing_over = false;  // to a controller, which has not started
  double worst_cost_of_controller = 0;
  bool is_bill_behind = false;  // a controller may have launched more since it was last heard

  // Of all its nodes together: the machine is the lead's, with the bills of all. A series has those of its runs, and a
  // guest its share of its holder's.
  static RunView of(Ledger& ledger, const std::string& run_id);

  [[nodiscard]] std::optional<double> cost() const { return is_bill_behind ? std::nullopt : machine.bill.total(now()); }
  [[nodiscard]] const Problem& problem() const {
    return run.health.stall_reason         ? run.health.stall_reason
           : run.life.error || !supervised ? run.life.error
                                           : run.health.setback;
  }
  // Its next trial, stage or attempt is this computer's to start, and nothing here is seeing to that.
  [[nodiscard]] bool waits_for_this_computer() const;
  [[nodiscard]] std::optional<int> exit_code() const;
  [[nodiscard]] std::string command() const;
};

struct MachineView {
  std::string id;
  std::string run_id;
  std::string name;
  std::string type;
  std::string region;
  std::string state;  // as in `MachineState`, but "parked" for a stopped instance
  std::optional<double> hourly_usd;
  bool in_ledger = false;
  std::optional<Seconds> idle_left;
  std::string owner;

  // Of the idle time that is left.
  [[nodiscard]] std::optional<double> idle_cost() const {
    return idle_left && hourly_usd ? std::optional(*hourly_usd * (*idle_left / 1h)) : std::nullopt;
  }

  static MachineView of(const RunRecord& run, const MachineRecord& machine, bool in_ledger);
};

// The top-level files and folders that weigh most, heaviest first.
std::vector<std::pair<std::string, std::uint64_t>> largest_paths(const Manifest& manifest);

// The image as far as it is known before the machine has been seen. Empty for none.
std::string expected_image(const LaunchPlan& plan);

}  // namespace rrun::cli
