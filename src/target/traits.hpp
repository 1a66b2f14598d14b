#pragma once

#include <string_view>

namespace rrun {

// What a kind of target is and can do. Code outside a target's own folder asks this, and never which target it is.
struct Traits {
  std::string_view name;               // completes "--disk is for ..."
  std::string_view spelling;           // of its values for --on
  std::string_view cloud = "cloud";    // who holds the machines and gives out credentials
  std::string_view machine_id_prefix;  // by which an operand is known for a machine's id

  std::string_view controller_name;  // the value of --controller that has a machine acquired for that
  bool is_this_computer = false;
  bool is_acquired = false;   // a machine is got for the run, has a guard, can vanish, and can be searched for
  bool is_container = false;  // that machine runs the job's image, with only the devices that the job asks for
  bool is_queued = false;     // a scheduler grants the nodes, and rrun reaches only a host that shares their disk
  bool bills = false;         // at a price that rrun knows
  bool owns_devices = false;
  bool may_install = false;  // programs, and a file system on a blank disk
  bool has_default_image = false;
  bool can_park = false;  // and so has a disk of its own, which can grow
  bool joins_nodes_by_host_network = false;

  double usd_per_gib_out = 0;

  [[nodiscard]] bool is_ssh_host() const { return !is_this_computer && !is_acquired && !is_queued; }

  // What users call one of its machines, and one that may be taken back.
  [[nodiscard]] const char* machine_word() const { return is_container ? "pod" : "instance"; }
  [[nodiscard]] const char* spot_word() const { return is_container ? "pod" : "spot instance"; }

  [[nodiscard]] bool has_docker() const { return !is_queued && !is_container; }
  // Else each node is a host that --on names.
  [[nodiscard]] bool counts_nodes() const { return is_acquired || is_queued; }
};

}  // namespace rrun
