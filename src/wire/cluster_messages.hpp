#pragma once

// The requests to the agent on a cluster's login node.

#include <cstdint>
#include <string>
#include <vector>

#include "wire/start.hpp"
#include "wire/status.hpp"

namespace rrun::wire {

// On a cluster, these three take the place of `Start`.
// Starts to make the folder and its environment ready on the login node, or says how far that is. -> Installed
struct Install {
  Start start;
  Seconds patience{0};
};

struct Installed {
  bool done = false;
  std::string environment;
};

// One run of the next `Submit`, which may be another than the one that was greeted. It has no reply.
struct Enlist {
  std::string run_id;
  Terms terms;
  Start start;
};

// Hands the enlisted runs to the scheduler, once. Each gets a copy of the greeted run's folder. -> Report
struct Submit {
  Words arguments;                // for the scheduler
  std::string cure;               // if it refuses them
  int nodes = 1;                  // so many runs in a row make one job
  Seconds time_limit = kForever;  // of one try
  int most_resumes = 0;           // after a preemption, or the failure of a node
  std::string kind_of_node;       // jobs with the same one are likely to meet the same devices

  // For the members of a sweep or a pipeline.
  std::string series;
  int most_at_once = 0;  // 0: no limit
  bool is_stage = false;
  std::string heat;                  // stands for the trials that --stop-early compares
  std::vector<Words> after;          // the nodes of each earlier stage whose results are to be taken from the cluster
  std::size_t series_ends_with = 0;  // the end of so many of its jobs; 0: not with these
};

// How runs of a cluster stand, with no connection for each. -> Glanced
struct Glance {
  Words run_ids;
  bool cancels = false;
  std::vector<std::uint64_t> metrics_offsets;
};

struct Glanced {
  std::vector<Report> reports;
};

// Passes the connection on to the node on which the job runs, where a new greeting is due. -> Done
struct Visit {};

}  // namespace rrun::wire
