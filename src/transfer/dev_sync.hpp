#pragma once

#include "ledger/home.hpp"
#include "sync/folder_sync.hpp"
#include "transfer/copy_results.hpp"
#include "transport/agent_link.hpp"

namespace rrun {

// Keeps a dev machine's folder and the source folder alike. See sync/folder_sync.hpp.
class DevSync {
 public:
  DevSync(const RunRecord& run, const Home& home);

  // Its listing holds what came here.
  Copied run(AgentLink& link, FolderSync::Effort effort);

  [[nodiscard]] bool lacks_ignored_files() const { return !run_.job.source.empty() && sync_.lacks_ignored_files(); }

 private:
  RunRecord run_;
  RunFiles files_;
  FolderSync sync_;
};

}  // namespace rrun
