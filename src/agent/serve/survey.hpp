#pragma once

#include <string>

#include "wire/messages.hpp"

namespace rrun::agent {

// The machine's devices with their holders and claims, its container runtimes, and its place in the network.
wire::Host survey_host(const std::string& run_id, const wire::Survey& request);

}  // namespace rrun::agent
