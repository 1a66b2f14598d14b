#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rrun::aws {

// A nested setting has the key "BLOCK.KEY".
using Section = std::map<std::string, std::string>;
using Sections = std::map<std::string, Section>;

// The syntax of ~/.aws/config and ~/.aws/credentials, which is that of Python's configparser. In the config file a
// title is split as by a shell, so [profile 'a b'] is filed under "profile a b", and [profile default] under "default".
enum class ConfigKind { kConfig, kCredentials };
Sections parse_config_file(std::string_view text, const std::string& name, ConfigKind kind = ConfigKind::kConfig);

// One profile, as the AWS CLI reads it.
struct Profile {
  std::string name;
  bool named_by_flag = false;  // then keys in the environment do not count
  Section config;
  Section credentials;
  Section services;

  // From the credentials file, else the config file, else empty.
  [[nodiscard]] std::string value(const std::string& key) const;
};

// `flag` is the value of --profile, or empty. The files are read afresh each time.
Profile load_profile(const std::string& flag);

// In lower case.
std::string checked_region(const std::string& text);

// Empty if none is configured.
std::string default_region(const Profile& profile);

// aws, aws-cn, aws-us-gov or aws-eusc, as in an ARN.
std::string partition_of(const std::string& region);

// `service` is a signing name, such as ec2.
std::string endpoint_url(const Profile& profile, const std::string& service, const std::string& region);

}  // namespace rrun::aws
