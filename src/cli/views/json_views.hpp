#pragma once

// Everything that --json prints. Programs read these: fields may be added, but none changes or goes.

#include <string>
#include <vector>

#include "analysis/costs.hpp"
#include "base/error.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/views/series_views.hpp"
#include "cli/views/views.hpp"
#include "control/launch.hpp"
#include "preflight/preflight.hpp"
#include "series/series_plan.hpp"

namespace rrun::cli {

using Meanings = std::vector<std::pair<std::string, std::string>>;  // by name

// For the manual.
struct JsonFormat {
  std::string name;
  std::string details;
  Meanings fields;
};
std::vector<JsonFormat> json_formats();

std::string run_json(Ledger& ledger, const RunView& view, const std::vector<MemberView>& members);
std::string offers_json(const std::vector<Offer>& offers);
std::string costs_json(const std::vector<CostRow>& rows);
std::string series_plan_json(const SeriesPlan& plan);
std::string dev_json(const RunView& view, const std::string& jupyter_url, const std::string& ssh_name);

// An array of runs that is written as it grows.
class JsonList {
 public:
  explicit JsonList(void (*write)(std::string_view)) : write_(write) {}
  void add(const RunView& view);
  void close();

 private:
  void (*write_)(std::string_view);
  std::string unwritten_;
  bool is_empty_ = true;
};

std::string plan_json(const LaunchPlan& plan);
std::string machines_json(const std::vector<MachineView>& machines);
std::string gc_json(const GcReport& report);
std::string logs_json(const std::string& run_id, const std::string& stdout_text, const std::string& stderr_text);
std::string checks_json(const std::vector<Check>& checks);
std::string path_json(const std::string& path);

// The lines that a command adds to the supervisor's events: `type` is created, detached or finished.
std::string run_event(const std::string& type, const RunView& view);
std::string plan_event(const LaunchPlan& plan);
std::string plan_event(const SeriesPlan& plan);
std::string error_event(const Error& error);

}  // namespace rrun::cli
