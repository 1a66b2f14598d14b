#pragma once

#include <string>

#include "supervise/session/connection.hpp"
#include "sync/snapshot.hpp"

namespace rrun {

// Getting the folder, the data and the image onto the machine.

// Sends the first requests of `begin_pull`, if the `image` is known, and of `upload_folder`, which take the replies.
void ask_ahead(Session& session, AgentLink& link, const Snapshot& snapshot, const std::string& image);

void upload_folder(Session& session, Connection& connection, const Snapshot& snapshot);

// The stand-ins for git, and the results of earlier stages and attempts. Returns the names of the latter.
Words upload_overlays(Session& session, Connection& connection);
Words upload_earlier_results(Session& session, Connection& connection);  // only the latter

// Has the machine download the packages of `start`, for a job with --deps and no container.
void begin_install(Session& session, Connection& connection, wire::Start start);

// The first returns at once. The second returns each input's path on the machine, by its variable.
void begin_inputs(Session& session, Connection& connection);
Variables finish_inputs(Session& session, Connection& connection);

// Returns at once, so that the image comes while the folder goes. Something if a kept machine has it already.
std::optional<wire::Image> begin_pull(Session& session, Connection& connection, const std::string& image);

// Nothing if the machine has no Docker, and the job may do without.
std::optional<wire::Image> finish_pull(Session& session, Connection& connection, const std::string& image);

// From --dockerfile, once the folder is there.
wire::Image build_image(Session& session, Connection& connection, const std::string& name);

}  // namespace rrun
