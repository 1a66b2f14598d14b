#pragma once

#include "ledger/home.hpp"
#include "run/agent_link.hpp"
#include "run/copy_results.hpp"

namespace rrun {

// Keeps a dev machine's folder and the source folder alike. See sync/two_way.hpp.

// After the first upload.
void begin_dev_sync(const RunFiles& files, Manifest uploaded);

// One pass. Its listing holds what came here; `missing` is what a further pass has to see to.
Copied sync_dev_folder(AgentLink& link, const RunRecord& run, const Home& home);

}  // namespace rrun
