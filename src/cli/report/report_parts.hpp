#pragma once

// What a report holds of each run, trial or stage, beyond its row in the table.

#include <cstddef>
#include <string>

#include "analysis/run_metrics.hpp"
#include "base/codec.hpp"
#include "base/fd.hpp"

namespace rrun::cli {

// The less of each part, the more parts there are, so that a report stays a few megabytes.
struct ReportRation {
  std::size_t points;  // in each line of a chart
  std::size_t log_bytes;

  static ReportRation for_parts(std::size_t count);
};

// [{name, axis, points: [[x, y], ...]}, ...]
OrderedJson report_curves(const Curves& all, const ReportRation& ration);

// {seconds, cpu_percent, memory_percent, disk_percent, devices: [{index, busy_percent, memory_percent}, ...]}: columns
// of one length, each value a mean of some samples. Null if there are none.
OrderedJson report_usage(const fs::path& samples, bool only_own_devices, const ReportRation& ration);

// The last lines as a terminal would have shown them, without colours, and with tokens masked.
std::string report_log(const fs::path& log, const ReportRation& ration);

}  // namespace rrun::cli
