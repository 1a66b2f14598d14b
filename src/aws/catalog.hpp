#pragma once

// What AWS offers: instance types, images and prices; and who is asking.

#include <optional>
#include <string>
#include <vector>

#include "aws/client.hpp"

namespace rrun::aws {

struct Identity {
  std::string account;
  std::string arn;
};
Identity caller_identity(Client& client);

struct InstanceType {
  std::string name;
  std::string architecture;  // x86_64 or arm64
  int vcpus = 0;
  int network_cards = 1;
  bool has_efa = false;
  std::string manufacturer;  // of the accelerators; empty if there are none
  std::string device_name;
  int devices = 0;
};
std::optional<InstanceType> find_instance_type(Client& client, const std::string& name);

Words zones_offering(Client& client, const std::string& type);
Words offered_types(Client& client);

struct Image {
  std::string id;
  std::string name;
  std::string architecture;
  std::string created;
  std::string root_device;
  int root_gib = 0;
};
std::optional<Image> find_image(Client& client, const std::string& id);
std::optional<Image> newest_image(Client& client, const Words& owners, const std::string& name_pattern,
                                  const std::string& architecture);

// These give nothing when AWS does not know or may not tell, since a run can go on without them.
std::optional<std::string> public_parameter(Client& client, const std::string& name);
std::optional<double> hourly_price(Client& client, const std::string& type);
std::optional<double> gp3_price_per_gib_month(Client& client);

// The on-demand vCPU quota that governs `type`.
struct Quota {
  std::string code;
  std::string name;
};
Quota vcpu_quota(const std::string& type);

}  // namespace rrun::aws
