#pragma once

#include <string>

#include "run/connection.hpp"
#include "sync/snapshot.hpp"

namespace rrun {

// Getting the folder, the data and the image onto the machine.

struct Uploaded {
  std::string path;  // on the machine
  std::size_t files = 0;
  std::uint64_t bytes = 0;
};

// Sends what the machine lacks of one tree. `offer` says where it goes.
Uploaded upload_tree(AgentLink& link, wire::Offer offer, const Snapshot& tree,
                     const std::function<void(std::uint64_t done, std::uint64_t total)>& progress);

void upload_folder(Session& session, Connection& connection);

// The results of earlier stages and of earlier attempts. Returns the overlays' names.
Words upload_overlays(Session& session, Connection& connection);

// The first returns at once. The second returns each input's path on the machine, by its variable.
void begin_inputs(Session& session, Connection& connection);
Variables finish_inputs(Session& session, Connection& connection);

// Returns at once, so that the image comes while the folder goes. True if a kept machine has it already.
bool begin_pull(Session& session, Connection& connection, const std::string& image);

// False if the machine has no Docker, and the job may do without.
bool finish_pull(Session& session, Connection& connection, const std::string& image);

}  // namespace rrun
