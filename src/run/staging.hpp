#pragma once

#include <string>

#include "run/connection.hpp"

// Getting the folder and the image onto the machine.
namespace rrun {

void upload_folder(Session& session, Connection& connection);

// Returns at once, so that the image comes while the folder goes.
void begin_pull(Session& session, Connection& connection, const std::string& image);

// False if the machine has no Docker, and the job may do without.
bool finish_pull(Session& session, Connection& connection, const std::string& image);

}  // namespace rrun
