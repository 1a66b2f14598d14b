#include "aws/profile.hpp"

#include <algorithm>
#include <cctype>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shell.hpp"
#include "job/text_file.hpp"

namespace rrun::aws {
namespace {

std::string value_in(const Section& section, const std::string& key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

Sections read_config_file(const char* variable, const char* default_path) {
  const auto named = environment_value(variable);
  if (!named && !environment_value("HOME")) return {};
  const fs::path path = resolve_path(named.value_or(default_path), ".");
  std::error_code unreachable;
  if (!fs::exists(path, unreachable)) return {};
  return parse_config_file(normalise_text(read_file(path, 16 * kMiB)), printable(path.native()));
}

std::string section_name(std::string_view header) {
  const std::string name(trim(header));
  const auto space = name.find_first_of(" \t");
  return space != std::string::npos && contains_any(name, {"\"", "  ", "\t"}) ? join(shell_split(name), " ") : name;
}

std::string dns_suffix(const std::string& region) {
  if (region.starts_with("cn-")) return "amazonaws.com.cn";
  return region.starts_with("eusc-") ? "amazonaws.eu" : "amazonaws.com";
}

}  // namespace

Sections parse_config_file(std::string_view text, const std::string& name) {
  Sections sections;
  Section* section = nullptr;
  std::string key;
  std::size_t key_indent = 0;
  int number = 0;
  for (const std::string& raw : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const std::size_t indent = raw.find_first_not_of(" \t");
    const auto separator = std::min(line.find_first_of("=:"), line.size());
    const std::string left = to_lower(trim(line.substr(0, separator)));
    const std::string_view right = trim(line.substr(std::min(separator + 1, line.size())));
    if (section != nullptr && !key.empty() && indent > key_indent) {
      if ((*section)[key].empty()) {
        (*section)[fmt::format("{}.{}", key, left)] = right;
      } else {
        (*section)[key].append("\n").append(line);
      }
    } else if (line[0] == '[' && contains(line, "]")) {
      const std::string title = section_name(line.substr(1, line.rfind(']') - 1));
      section = &(sections[title == "profile default" ? "default" : title] = {});
      key.clear();
    } else if (section != nullptr && separator < line.size() && !left.empty()) {
      key = left;
      key_indent = indent;
      (*section)[key] = right;
    } else {
      throw Error(fmt::format("{}:{}: expected [section] or key = value", name, number), "Mend that line.");
    }
  }
  return sections;
}

std::string Profile::value(const std::string& key) const {
  return credentials.contains(key) ? credentials.at(key) : value_in(config, key);
}

Profile load_profile(const std::string& flag) {
  auto from_environment = environment_value("AWS_DEFAULT_PROFILE");
  if (!from_environment) from_environment = environment_value("AWS_PROFILE");
  Profile profile{flag.empty() ? from_environment.value_or("default") : flag, !flag.empty()};
  Sections config = read_config_file("AWS_CONFIG_FILE", "~/.aws/config");
  Sections credentials = read_config_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  const std::string title = profile.name == "default" ? "default" : "profile " + profile.name;
  if (profile.name != "default" && !config.contains(title) && !credentials.contains(profile.name)) {
    Words names;
    for (const auto& section : credentials) names.push_back(section.first);
    for (const auto& section : config) names.push_back(replace_all(section.first, "profile ", ""));
    throw Error(fmt::format("there is no AWS profile {}", in_quotes(profile.name)),
                suggest(profile.name, names, "Check --profile, AWS_PROFILE and ~/.aws/config."));
  }
  profile.config = config[title];
  profile.credentials = credentials[profile.name];
  profile.services = config["services " + profile.value("services")];
  return profile;
}

std::string default_region(const Profile& profile) {
  return environment_value("AWS_REGION")
      .value_or(environment_value("AWS_DEFAULT_REGION").value_or(profile.value("region")));
}

std::string endpoint_url(const Profile& profile, const std::string& service, const std::string& region) {
  const std::string id = service == "servicequotas" ? "service_quotas" : service;
  std::string variable = "AWS_ENDPOINT_URL_";
  for (const char c : id) variable += static_cast<char>(std::toupper(c));
  const std::string ignore = environment_value("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
                                 .value_or(profile.value("ignore_configured_endpoint_urls"));
  for (const std::string& url :
       {environment_value(variable).value_or(""), environment_value("AWS_ENDPOINT_URL").value_or(""),
        value_in(profile.services, id + ".endpoint_url"), profile.value("endpoint_url")}) {
    if (!url.empty() && to_lower(ignore) != "true") return url;
  }
  return fmt::format("https://{}{}.{}.{}/", is_one_of(service, {"pricing", "ecr"}) ? "api." : "", service, region,
                     dns_suffix(region));
}

std::string partition_of(const std::string& region) {
  if (region.starts_with("cn-")) return "aws-cn";
  if (region.starts_with("us-gov-")) return "aws-us-gov";
  return region.starts_with("eusc-") ? "aws-eusc" : "aws";
}

}  // namespace rrun::aws
