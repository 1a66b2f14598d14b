#include "target/slurm/cluster.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/units.hpp"

namespace rrun::slurm {
namespace {

// sinfo may put a + after it.
int whole_number(std::string_view text, int otherwise = 0) {
  const double number = parse_number(text.substr(0, text.find_first_not_of("0123456789"))).value_or(otherwise);
  return static_cast<int>(std::min<double>(number, std::numeric_limits<int>::max()));
}

// Such as gpu:a100:2(S:0-1),gpu:1(IDX:0,2),lscratch:100
std::map<std::string, int> gpus_in(std::string_view resources) {
  std::string plain;
  int depth = 0;
  for (const char c : resources) {
    depth += c == '(' ? 1 : 0;
    if (depth == 0) plain += c;
    depth -= c == ')' ? 1 : 0;
  }
  std::map<std::string, int> gpus;
  for (const std::string& item : split(plain, ',')) {
    const Words parts = split(item, ':');
    if (parts.size() > 1 && parts[0] == "gpu") gpus[parts.size() > 2 ? parts[1] : ""] += whole_number(parts.back());
  }
  return gpus;
}

}  // namespace

int NodeGroup::gpus_of(const std::string& type) const {
  int sum = 0;
  for (const auto& [name, number] : gpus) sum += type.empty() || name == type ? number : 0;
  return sum;
}

std::optional<Seconds> parse_time_limit(std::string_view text) {
  if (is_one_of(to_lower(text), {"infinite", "unlimited", "0"})) return kForever;
  const auto dash = text.find('-');
  const Words parts = split(replace_all(text, "-", ":"), ':');
  const std::array<Seconds, 4> units = {24h, 1h, 1min, 1s};
  // Without days it is minutes, minutes:seconds, or hours:minutes:seconds.
  std::size_t unit = dash != std::string_view::npos ? 0 : parts.size() == 3 ? 1 : 2;
  if (parts.empty() || unit + parts.size() > units.size()) return std::nullopt;
  Seconds limit{0};
  for (const std::string& part : parts) {
    if (part.empty() || part.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
    limit += whole_number(part) * units.at(unit++);
  }
  return limit;
}

std::vector<NodeGroup> parse_cluster(std::string_view listing) {
  enum Column : std::size_t { kPartition, kAvailable, kTime, kSize, kNodes, kState, kCpus, kMemory, kGres, kGresUsed };
  std::vector<NodeGroup> groups;
  for (const std::string& line : split(listing, '\n')) {
    const Words fields = each_of(split(line, '|'), [](const std::string& field) { return std::string(trim(field)); });
    if (fields.size() <= kGresUsed || whole_number(fields[kNodes]) == 0) continue;
    NodeGroup& group = groups.emplace_back();
    group.is_default = fields[kPartition].ends_with('*');
    group.partition = fields[kPartition].substr(0, fields[kPartition].find('*'));
    group.is_open = fields[kAvailable] == "up";
    group.time_limit = parse_time_limit(fields[kTime]).value_or(kForever);
    group.least_nodes = whole_number(fields[kSize]);
    group.most_nodes = whole_number(fields[kSize].substr(fields[kSize].find('-') + 1), std::numeric_limits<int>::max());
    group.count = whole_number(fields[kNodes]);
    group.is_working =
        !contains_any(fields[kState], {"down", "drain", "fail", "maint", "inval", "reserved", "future", "*"});
    group.cpus = whole_number(fields[kCpus]);
    group.memory_mib = whole_number(fields[kMemory]);
    group.gpus = gpus_in(fields[kGres]);
    group.used_gpus = gpus_in(fields[kGresUsed]);
  }
  return groups;
}

}  // namespace rrun::slurm
