// From a value of --on to its backend.
#pragma once

#include "target/backend.hpp"

namespace rrun {

using Backends = std::vector<std::unique_ptr<const Backend>>;

// Called once, as the program starts. The first that recognises a target has it.
void use_backends(Backends backends);
const Backends& all_backends();

const Backend& backend_for(std::string_view target);
Error not_a_target(std::string_view target);  // with what may have been meant
inline const Traits& traits_of(const Job& job) { return backend_for(job.on).traits(); }

// The names or the clouds of all backends that acquire machines, for a message.
std::string list_acquiring(std::string_view Traits::*word);

// Of a host of the user's, each node names its own.
std::string target_of_node(const Job& job, int node);

// Whether a machine is acquired for this very run. A series has none, and a guest uses its holder's.
inline bool has_own_machine(const RunRecord& run) {
  return traits_of(run.job).is_acquired && !run.is_guest() && !run.is_series();
}

// The backend that acquires a machine for this value of --controller. Null for a host of the user's.
const Backend* backend_for_controller(std::string_view controller);
// A value of --controller as a `Job` holds it. Says what is wrong with it.
std::string checked_controller(const std::string& text);

// `store`, with `kOwnStore` replaced by its URL.
std::string resolved_store(const std::string& store, const CloudOptions& cloud, const CancelCheck& cancel_check);

std::unique_ptr<Machine> open_machine(const MachineContext& context);
std::unique_ptr<Transport> transport_to(Ledger& ledger, const MachineRecord& machine);
// To where its job runs.
std::unique_ptr<Transport> transport_to(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
