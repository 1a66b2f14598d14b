#include "target/ec2/api/profile.hpp"

#include <algorithm>
#include <cctype>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/values.hpp"
#include "text/text_file.hpp"

namespace rrun::aws {
namespace {

constexpr std::uint64_t kLargestConfigFile = 4 * kMiB;
constexpr std::size_t kLongestBlockName = 256;  // it is repeated in the key of each of its settings
constexpr const char* kSharedSection = "DEFAULT";

// The CLI expands $NAME and ${NAME} in the path of a file, where no shell may have done so.
std::string with_variables_expanded(std::string_view path) {
  std::string expanded;
  for (auto dollar = path.find('$'); dollar != std::string_view::npos; dollar = path.find('$')) {
    const std::size_t brace = path.substr(dollar + 1).starts_with('{') ? 1 : 0;
    std::size_t end = dollar + 1 + brace;
    while (is_plain(path.substr(end, 1), "_")) ++end;
    const auto value = environment_value(std::string(path.substr(dollar + 1 + brace, end - dollar - 1 - brace)));
    end = std::min(end + brace, path.size());
    expanded += value ? std::string(path.substr(0, dollar)) + *value : std::string(path.substr(0, end));
    path.remove_prefix(end);
  }
  return expanded.append(path);
}

Sections read_config_file(const char* variable, const char* default_path, ConfigKind kind) {
  const auto named = environment_value(variable);
  if (!named && !environment_value("HOME")) return {};
  const fs::path path = resolve_path(with_variables_expanded(named.value_or(default_path)), ".");
  std::error_code unreachable;
  if (!fs::exists(path, unreachable) || fs::is_directory(path, unreachable)) return {};
  return parse_config_file(normalise_text(read_file(path, kLargestConfigFile)), printable(path.native()), kind);
}

// Empty for a section that the CLI passes over.
std::string config_section_name(const std::string& title) try {
  if (title == "default") return title;
  const Words words = shell_split(title);
  for (const std::string kind : {"profile", "services"}) {
    if (words.size() == 2 && title.starts_with(kind))
      return kind == "profile" && words[1] == "default" ? words[1] : kind + " " + words[1];
  }
  return {};
} catch (const Error&) {
  return {};  // a quote is never closed
}

// What [DEFAULT], in capitals, holds counts for every section of its file.
Section section_with_shared(Sections& sections, const std::string& name) {
  if (!sections.contains(name) || name == kSharedSection) return {};
  Section section = sections[name];
  section.insert(sections[kSharedSection].begin(), sections[kSharedSection].end());
  return section;
}

class ConfigReader {
 public:
  explicit ConfigReader(ConfigKind kind) : kind_(kind) {}

  // False if the line has no meaning.
  bool read(std::string_view raw) {
    const std::string_view line = trim_blanks(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') return true;
    const std::size_t indent = raw.size() - skip_blanks(raw).size();
    const bool goes_on = !key_.empty() && indent > key_indent_;
    if (goes_on && !(*section_)[key_].empty()) {
      (*section_)[key_].append("\n").append(line);
      return true;
    }
    if (!goes_on && line[0] == '[' && contains(line, "]")) {
      open_section(std::string(line.substr(1, line.rfind(']') - 1)));
      return true;
    }
    const auto separator = line.find_first_of("=:");
    if (section_ == nullptr || separator == std::string_view::npos || separator == 0) return false;
    const std::string name = to_lower(trim_blanks(line.substr(0, separator)));
    if (!goes_on) {
      key_ = name;
      key_indent_ = indent;
    }
    (*section_)[goes_on ? fmt::format("{}.{}", key_, name) : name] = trim_blanks(line.substr(separator + 1));
    return !goes_on || key_.size() <= kLongestBlockName;
  }

  Sections finish() {
    sections_.erase("");
    return std::move(sections_);
  }

 private:
  void open_section(const std::string& title) {
    const bool is_shared = title == kSharedSection;
    section_ = &sections_[is_shared || kind_ == ConfigKind::kCredentials ? title : config_section_name(title)];
    if (!is_shared) section_->clear();
    key_.clear();
  }

  ConfigKind kind_;
  Sections sections_;
  Section* section_ = nullptr;
  std::string key_;
  std::size_t key_indent_ = 0;
};

std::string dns_suffix(const std::string& region) {
  if (region.starts_with("cn-")) return "amazonaws.com.cn";
  return region.starts_with("eusc-") ? "amazonaws.eu" : "amazonaws.com";
}

}  // namespace

Sections parse_config_file(std::string_view text, const std::string& name, ConfigKind kind) {
  ConfigReader reader(kind);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!reader.read(line))
      throw Error(fmt::format("{}:{}: expected [section] or key = value", name, number), "Mend that line.");
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return reader.finish();
}

std::string Profile::value(const std::string& key) const {
  return credentials.contains(key) ? credentials.at(key) : value_in(config, key);
}

Profile load_profile(const std::string& flag) {
  auto from_environment = environment_value("AWS_DEFAULT_PROFILE");
  if (!from_environment) from_environment = environment_value("AWS_PROFILE");
  Profile profile{flag.empty() ? from_environment.value_or("default") : flag, !flag.empty()};
  Sections config = read_config_file("AWS_CONFIG_FILE", "~/.aws/config", ConfigKind::kConfig);
  Sections credentials =
      read_config_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", ConfigKind::kCredentials);
  const std::string title = profile.name == "default" ? "default" : "profile " + profile.name;
  if (profile.name != "default" && !config.contains(title) && !credentials.contains(profile.name)) {
    Words names = each_of(credentials, &Sections::value_type::first);
    for (const auto& section : config) names.push_back(replace_all(section.first, "profile ", ""));
    throw Error(
        fmt::format("there is no AWS profile {}", in_quotes(profile.name)),
        suggest(profile.name, names,
                "Check --profile, AWS_PROFILE and ~/.aws/config, where a name with spaces is [profile 'a b']."));
  }
  profile.config = section_with_shared(config, title);
  profile.credentials = section_with_shared(credentials, profile.name);
  profile.services = section_with_shared(config, "services " + profile.value("services"));
  return profile;
}

std::string checked_region(const std::string& text) {
  checked::require(
      is_plain(text, "-") && contains(text, "-") && std::isdigit(static_cast<unsigned char>(text.back())) != 0, text,
      "an AWS region", "Write it like us-east-1.");
  return to_lower(text);
}

std::string default_region(const Profile& profile) {
  return environment_value("AWS_REGION")
      .value_or(environment_value("AWS_DEFAULT_REGION").value_or(profile.value("region")));
}

std::string endpoint_url(const Profile& profile, const std::string& service, const std::string& region) {
  const std::string id = service == "servicequotas" ? "service_quotas" : replace_all(service, "-", "_");
  const std::string variable = "AWS_ENDPOINT_URL_" + to_upper(id);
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
