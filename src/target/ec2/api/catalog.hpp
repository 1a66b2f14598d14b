#pragma once

// What AWS offers: instance types, images, prices and quotas; and who is asking, with their login for ECR.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

struct Identity {
  std::string account;
  std::string arn;
  std::string user_id;  // as policies know it; that of an instance's role names the instance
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
  bool is_fraction = false;  // of one GPU
  int device_memory_mib = 0;
  int memory_mib = 0;
  bool first_card_lacks_efa = false;
  int disk_mibps = 0;  // the most that it can move to and from its volumes
};
std::optional<InstanceType> find_instance_type(Client& client, const std::string& name);

std::vector<InstanceType> all_instance_types(Client& client);
Words zones_offering(Client& client, const std::string& type);
Words offered_types(Client& client);

struct Image {
  std::string id;
  std::string name;
  std::string architecture;
  std::string created;
  std::string root_device;
  int root_gib = 0;
  std::map<std::string, int> other_disks_gib;  // by device
  std::string licence;                         // the operation that it is billed as, unless that is plain Linux
  bool is_from_marketplace = false;
};
std::optional<Image> find_image(Client& client, const std::string& id);
std::optional<Image> newest_image(Client& client, const Words& owners, const std::string& name_pattern,
                                  const std::string& architecture);

// These give nothing when AWS does not know or may not tell, since a run can go on without them.
std::optional<std::string> public_parameter(Client& client, const std::string& name);
std::optional<double> hourly_price(Client& client, const std::string& type, const std::string& licence = {});
std::optional<double> gp3_price_per_gib_month(Client& client);

std::map<std::string, double> spot_prices_by_zone(Client& client, const std::string& type);

struct Reservation {
  std::string type;
  std::string zone;
  std::string state;
  bool is_capacity_block = false;
  std::optional<Instant> ends_at;
};
std::optional<Reservation> find_reservation(Client& client, const std::string& id);

// See `Image::licence`. An instance has the same field.
std::string licence_of(const Xml& item);

// A limit on the vCPUs that an account may run in one region.
struct Quota {
  std::string code;
  std::string name;
};
Quota vcpu_quota(const std::string& type, bool spot);

// Nothing if AWS may not tell.
std::optional<double> quota_value(Client& client, const Quota& quota);

// How to ask for more.
std::string quota_cure(const Quota& quota, const std::string& region);

// The region of a registry such as 123456789012.dkr.ecr.us-east-1.amazonaws.com. Nothing for any other host.
std::optional<std::string> ecr_region(const std::string& host);

// USER:PASSWORD for the registries of the client's region, good for twelve hours.
std::string ecr_login(Client& client);

}  // namespace rrun::aws
