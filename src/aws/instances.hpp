#pragma once

// Instances and their root volumes.

#include <optional>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "aws/network.hpp"
#include "aws/tags.hpp"

namespace rrun::aws {

struct Instance {
  std::string id;
  std::string state;  // pending, running, stopping, stopped, shutting-down or terminated
  std::string state_reason;
  std::string type;
  std::string architecture;
  std::string address;
  std::string volume;
  std::optional<Instant> started_at;
  int launch_index = 0;          // among those that one call launched
  bool is_tied_to_type = false;  // by a Marketplace product, EFA or a placement group
  std::vector<SecurityGroup> groups;
  Tags tags;

  [[nodiscard]] bool is_ended() const { return state == "shutting-down" || state == "terminated"; }
};

// Nothing if AWS does not show it, which for a new instance proves nothing.
std::optional<Instance> find_instance(Client& client, const std::string& id);
std::vector<Instance> find_instances(Client& client, const Filters& filters);

struct LaunchOrder {
  std::string token;  // AWS launches at most one instance for a token within a zone
  std::string type;
  std::string ami;
  std::string root_device;
  int disk_gib = 0;
  std::string subnet;
  std::string group;
  std::string user_data;
  Tags tags;
  bool no_cpu_surcharge = false;  // a T type then slows down when it is busy, instead of costing more
  int count = 1;                  // all of them, or none
  std::string placement_group;
  bool with_efa = false;
};

// Returns the ids by launch index. The instances terminate when they power off.
Words run_instances(Client& client, const LaunchOrder& order);

// Makes a power-off stop the instance instead, and reads that back.
void stop_on_power_off(Client& client, const std::string& id);

struct StateChange {
  std::string previous;
  std::string current;
};

// Nothing if AWS does not know the instance, which does not mean that it is gone.
std::optional<StateChange> terminate_instance(Client& client, const std::string& id);
void stop_instance(Client& client, const std::string& id);
void start_instance(Client& client, const std::string& id);

// For a stopped instance only.
void set_instance_type(Client& client, const std::string& id, const std::string& type);
void set_user_data(Client& client, const std::string& id, const std::string& user_data);

int volume_size(Client& client, const std::string& volume);
void grow_volume(Client& client, const std::string& volume, int gib);

}  // namespace rrun::aws
