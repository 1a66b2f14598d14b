#pragma once

#include "supervise/session/session.hpp"
#include "sync/snapshot.hpp"

namespace rrun {

// Results on this computer that are laid over a job's folder before it starts.
struct Overlay {
  std::string name;
  std::string what;  // completes "Sending 3 files ..."
  Snapshot files;
};

// Those of every node of every earlier stage, and then those of the run's own earlier attempts.
// Warns of all that is not as the job had left it, or is not sent.
std::vector<Overlay> earlier_results(Session& session);

}  // namespace rrun
