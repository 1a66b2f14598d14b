#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/ec2/api/client.hpp"
#include "target/ec2/api/network.hpp"

namespace rrun::aws {

struct Instance {
  std::string id;
  std::string state;  // pending, running, stopping, stopped, shutting-down or terminated
  std::string state_reason;
  std::string reason_code;
  std::optional<Instant> changed_at;  // when it left the state running, where AWS tells
  std::string token;
  bool is_spot = false;
  bool is_in_capacity_block = false;
  std::string type;
  std::string architecture;
  std::string address;
  std::string volume;  // at its root device
  std::optional<Instant> started_at;
  int launch_index = 0;  // among those that one call launched
  bool is_from_marketplace = false;
  bool is_tied_to_type = false;  // by EFA, several network cards or a Capacity Block
  bool is_in_placement_group = false;
  std::string reservation;  // that it asks for at each start
  std::string ami;
  std::string licence;  // see `Image::licence`
  std::string root_device;
  Words other_volumes;
  std::string subnet;
  std::string instance_profile;
  std::vector<SecurityGroup> groups;
  Tags tags;

  [[nodiscard]] bool is_ended() const { return state == "shutting-down" || state == "terminated"; }
};

// Nothing if AWS does not show it, which for a new instance proves nothing.
std::optional<Instance> find_instance(Client& client, const std::string& id);
std::vector<Instance> find_instances(Client& client, const Filters& filters);

inline constexpr const char* kDefaultKmsKey = "default";

struct LaunchOrder {
  std::string token;  // AWS launches at most one instance for a token within a zone
  std::string type;
  std::string ami;
  std::string root_device;
  int disk_gib = 0;  // 0: the AMI's
  int disk_mibps = 0;
  Words other_devices;  // of the AMI's further volumes
  std::string kms_key;
  std::string subnet;
  Words groups;
  std::string user_data;
  Tags tags;
  bool no_cpu_surcharge = false;  // a T type then slows down when it is busy, instead of costing more
  int count = 1;                  // all of them, or none
  std::string placement_group;
  int efa_cards = 0;
  bool first_card_lacks_efa = false;
  bool with_public_address = true;
  std::string instance_profile;
  bool spot = false;
  std::optional<double> spot_limit_usd;
  std::string reservation;
  bool is_capacity_block = false;
};

// Returns the ids by launch index. The instances terminate when they power off.
Words run_instances(Client& client, const LaunchOrder& order);

bool may_run_instances(Client& client, const LaunchOrder& order);

void terminate_on_power_off(Client& client, const std::string& id);

// Makes a power-off stop the instance instead, and reads that back.
void stop_on_power_off(Client& client, const std::string& id);

struct StateChange {
  std::string previous;
  std::string current;
};

// Nothing if AWS does not know the instance, which does not mean that it is gone.
std::optional<StateChange> terminate_instance(Client& client, const std::string& id);
// EC2 Instance Connect, which lets this key in for a minute.
void lend_access(Client& client, const std::string& id, const std::string& user, const std::string& public_key);

// By force it does not wait for the system to shut down.
void stop_instance(Client& client, const std::string& id, bool by_force = false);
void start_instance(Client& client, const std::string& id);

// For a stopped instance only.
void set_instance_type(Client& client, const std::string& id, const std::string& type);
void leave_placement_group(Client& client, const std::string& id);
void set_user_data(Client& client, const std::string& id, const std::string& user_data);
void leave_reservation(Client& client, const std::string& id);

}  // namespace rrun::aws
