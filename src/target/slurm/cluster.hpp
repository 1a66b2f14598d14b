#pragma once

#include <optional>
#include <string>
#include <vector>

#include <map>
#include "base/text.hpp"
#include "base/time.hpp"

// What sinfo says of a cluster. Pure.

namespace rrun::slurm {

// Nodes of one partition that are alike, and in the same state.
struct NodeGroup {
  std::string partition;
  bool is_default = false;
  bool is_open = true;  // the partition starts jobs
  Seconds time_limit = kForever;
  int least_nodes = 1;  // of a job
  int most_nodes = 0;
  int count = 0;
  bool is_working = true;
  int cpus = 0;
  int memory_mib = 0;
  std::map<std::string, int> gpus;  // of each node, by their type, which may be empty
  std::map<std::string, int> used_gpus;

  // An empty `type` stands for any.
  [[nodiscard]] int gpus_of(const std::string& type) const;
};

// The agent chooses the columns; see `survey_cluster`.
std::vector<NodeGroup> parse_cluster(std::string_view listing);

// In any of Slurm's forms. Nothing if it is none.
std::optional<Seconds> parse_time_limit(std::string_view text);

}  // namespace rrun::slurm
