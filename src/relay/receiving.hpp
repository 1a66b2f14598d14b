#pragma once

#include <map>
#include <string>
#include <vector>

#include "relay/messages.hpp"
#include "transfer/copy_results.hpp"

namespace rrun::relay {

struct Received {
  std::map<std::string, std::string> versions;  // by run, of those that have come whole
  std::uint64_t bytes = 0;
  Words warnings;
};

// Makes the results folders of `copies` as those on the controller are. It needs no ledger, so any thread may call it.
Received receive_results(AgentLink& link, const Home& home, const RunRecord& root, std::vector<RunRecord> copies,
                         const CopyProgress& progress = {});

}  // namespace rrun::relay
