#pragma once

#include "agent/os/threads.hpp"
#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Fills the installers' caches during the upload, by installing from the declaration alone into an environment that is
// thrown away. The job's own installation waits for that, and is the one to say what is wrong.
class HeadStart {
 public:
  HeadStart(const RunFolder& folder, const wire::Foresee& request);

 private:
  Fd lock_;
  Background<void> work_;
};

}  // namespace rrun::agent
