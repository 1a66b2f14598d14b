#pragma once

#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// A workspace's container, which stays from run to run. Its first process starts `init` for whoever connects to its
// socket, in a thousandth of the time that Docker takes for anything.
namespace warm_container {

// That first process. It leaves once no job has run for the time that it was given.
int keep_container_warm(const RunFolder& folder);

bool is_there_or_restarts(const RunFolder& folder);

// A socket that is the stdin and stderr of a fresh `init`. Makes the container if there is none.
Fd start_init(const RunFolder& folder, const wire::Start& start);

void stay_until(const RunFolder& folder, Instant end);
void remove(const RunFolder& folder, const std::string& container = {});

}  // namespace warm_container

}  // namespace rrun::agent
