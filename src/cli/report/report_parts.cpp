#include "cli/report/report_parts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "analysis/samples.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "job/payload.hpp"

namespace rrun::cli {
namespace {

constexpr std::size_t kMostLogLines = 100;
constexpr std::size_t kMostChartedDevices = 64;

// One line of a chart of utilisation.
class MeanColumn {
 public:
  void add(std::size_t row, std::optional<double> value) {
    if (!value) return;
    cells_.resize(std::max(cells_.size(), row + 1));
    cells_[row].sum += *value;
    ++cells_[row].count;
  }

  [[nodiscard]] OrderedJson means(std::size_t rows) const {
    OrderedJson column = OrderedJson::array();
    for (std::size_t row = 0; row < rows; ++row) {
      const bool has_value = row < cells_.size() && cells_[row].count > 0;
      column.push_back(has_value ? OrderedJson(std::round(10 * cells_[row].sum / cells_[row].count) / 10)
                                 : OrderedJson());
    }
    return column;
  }

 private:
  struct Cell {
    double sum = 0;
    int count = 0;
  };
  std::vector<Cell> cells_;
};

std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? std::optional(100 * *part / *whole) : std::nullopt;
}

// A progress bar leaves only its last state.
std::string as_last_drawn(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  line.remove_prefix(line.rfind('\r') + 1);
  std::string plain;
  for (auto at = line.find("\x1b["); at != std::string_view::npos; at = line.find("\x1b[")) {
    plain.append(line.substr(0, at));
    line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", at + 2), line.size() - 1) + 1);
  }
  return printable(replace_all(plain.append(line), "\t", "    "));
}

}  // namespace

ReportRation ReportRation::for_parts(std::size_t count) {
  const std::size_t parts = std::max<std::size_t>(count, 1);
  return {std::clamp<std::size_t>(12000 / parts, 16, 600), std::clamp<std::size_t>(kMiB / parts, kKiB, 32 * kKiB)};
}

OrderedJson report_curves(const Curves& all, const ReportRation& ration) {
  OrderedJson curves = OrderedJson::array();
  for (const auto& [name, curve] : all) {
    if (curve.points.size() < 2) continue;
    OrderedJson points = OrderedJson::array();
    for (const Point& point : thinned(curve.points, ration.points))
      points.push_back({point.at, point.value});  // NaN is written as null
    curves.push_back({{"name", name}, {"axis", curve.axis}, {"points", points}});
  }
  return curves;
}

OrderedJson report_usage(const fs::path& samples, bool only_own_devices, const ReportRation& ration) {
  std::size_t count = 0;
  for_each_line(samples, [&](std::string_view) { ++count; });
  const std::size_t per_row = count / ration.points + 1;
  std::size_t seen = 0;
  Seconds elapsed{0};  // a sum of spans, as the attempts of a run have different clocks
  std::map<std::string, MeanColumn> host;
  std::map<int, std::pair<MeanColumn, MeanColumn>> devices;
  for_each_sample(samples, [&](const Sample& sample) {
    const std::size_t row = seen++ / per_row;
    host["seconds"].add(row, (elapsed += sample.seconds).count());
    host["cpu_percent"].add(row, sample.cpu_percent);
    host["memory_percent"].add(row, percent_of(sample.memory_used_bytes, sample.memory_total_bytes));
    host["disk_percent"].add(row, percent_of(sample.disk_used_bytes, sample.disk_total_bytes));
    for (const DeviceUsage& device : sample.devices) {
      const bool has_room = devices.contains(device.index) || devices.size() < kMostChartedDevices;
      if (!has_room || (only_own_devices && !sample.is_of_job(device))) continue;
      devices[device.index].first.add(row, device.busy_percent);
      devices[device.index].second.add(row, percent_of(device.memory_used_mib, device.memory_total_mib));
    }
  });
  if (seen == 0) return {};
  const std::size_t rows = (seen - 1) / per_row + 1;
  OrderedJson usage = {{"devices", OrderedJson::array()}};
  for (const auto& [name, column] : host) usage[name] = column.means(rows);
  for (const auto& [index, columns] : devices) {
    usage["devices"].push_back({{"index", index},
                                {"busy_percent", columns.first.means(rows)},
                                {"memory_percent", columns.second.means(rows)}});
  }
  return usage;
}

std::string report_log(const fs::path& log, const ReportRation& ration) {
  const Words lines = split(read_end_of(log, ration.log_bytes), '\n');
  return mask_tokens(join(each_of(std::span(lines).last(std::min(lines.size(), kMostLogLines)), as_last_drawn), "\n"));
}

}  // namespace rrun::cli
