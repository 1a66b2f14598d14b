#pragma once

#include <map>

#include "control/launch.hpp"
#include "request/series.hpp"

namespace rrun {

// All that is known about a sweep or a pipeline before anything is created.
struct SeriesPlan {
  RunRecord run;
  Payload payload;  // for its supervisor, which makes each member's own
  fs::path job_file;
  std::vector<Member> members;
  std::vector<Member> taken;  // by --from-stage, in place of the first ones, as an earlier pipeline has them
  Words description;          // of its controller, or of what it asks of a scheduler
  bool is_dry_run = false;
  std::map<std::string, ProjectPlan> sources;  // by the name of their snapshot
  std::vector<LaunchPlan> machines;            // one for each kind that bills
  std::optional<double> worst_cost = 0.0;      // nothing: unknown, or without limit
};

SeriesPlan plan_series(const SeriesRequest& request, const fs::path& job_file, const Home& home,
                       const CancelCheck& cancel_check);

// Makes the snapshots, and gives each stage its fingerprint. Returns what `Snapshot::add_large_files` does.
Words capture_series(const RunFiles& files, SeriesPlan& plan, const CancelCheck& cancel_check);

// Captures the folders, enters all in the ledger, and starts the series' supervisor.
SupervisorProcess launch_series(Ledger& ledger, SeriesPlan plan, const CancelCheck& cancel_check);

}  // namespace rrun
