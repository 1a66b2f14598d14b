#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agent/state/run_folder.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"

namespace rrun::agent {

// Puts into a launcher's variables what `run_rank` will need.
void prepare_for_ranks(const Words& command, Variables& variables);

// Runs the user's command as one rank, with the variables that PyTorch reads, and notes if it is the first to fail.
int run_rank(const RunFolder& folder);

// NAME=VALUE that the user's processes of this run's ranks have, and its launchers lack.
std::string rank_mark(const std::string& run_id);

struct RankFailure {
  int rank = 0;
  int status = 0;
  Instant at;
};
std::optional<RankFailure> first_rank_failure(const RunFolder& folder);

// The logical processors of each physical core, socket by socket.
using Cores = std::vector<std::vector<std::size_t>>;

// An equal share of neighbouring cores for one of `ranks`. With more ranks than cores, one core that it shares.
Cores share_of_cores(const Cores& cores, std::size_t rank, std::size_t ranks);

}  // namespace rrun::agent
