#pragma once

#include <string>
#include <vector>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

struct Volume {
  std::string id;
  int gib = 0;
  int mibps = 0;
  std::string instance;     // to which it is attached, wholly or in part
  bool is_settled = false;  // neither being attached nor detached
  std::string kms_key;
  Tags tags;
};
std::vector<Volume> find_volumes(Client& client, const Filters& filters);
Volume describe_volume(Client& client, const std::string& id);

// AWS takes four of these changes a day, each only once the one before is complete.
void grow_volume(Client& client, const std::string& id, int gib);
void set_throughput(Client& client, const std::string& id, int mibps);

// For stopped instances. Each may be repeated, and returns once it is done.
void detach_volume(Client& client, const std::string& id);
// It then goes with that instance.
void attach_volume(Client& client, const std::string& id, const std::string& instance, const std::string& device);

Deletion delete_volume(Client& client, const std::string& id);

}  // namespace rrun::aws
