#pragma once

#include <optional>
#include <vector>

#include "job/job.hpp"
#include "request/options.hpp"

namespace rrun {

// A sweep or a pipeline: several jobs from one set of settings.

inline constexpr std::size_t kMostTrials = 1000;
inline constexpr std::size_t kMostStages = 1000;

struct MemberJob {
  std::string name;  // trial-N, or the stage's, or STAGE/trial-N
  Words params;      // NAME=VALUE, of a trial
  Job job;
  bool is_named = false;  // by a --name with a {NAME} in it
  std::string stage;      // these two are as in `Member`
  int parallel = 0;
};

struct SeriesRequest {
  bool is_pipeline = false;
  LaunchRequest whole;  // of its job only the name, the results folder and the cap count
  std::vector<MemberJob> members;
  Words warnings;  // about the matrices, until they join those of `whole`
};

// Nothing if the settings describe a single job. Every member is checked as one.
std::optional<SeriesRequest> build_series(const Settings& settings, const std::filesystem::path& working_folder);

}  // namespace rrun
