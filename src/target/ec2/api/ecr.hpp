#pragma once

#include <optional>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

// The region of a registry such as 123456789012.dkr.ecr.us-east-1.amazonaws.com. Nothing for any other host.
std::optional<std::string> ecr_region(const std::string& host);

// USER:PASSWORD for the registries of the client's region, good for twelve hours.
std::string ecr_login(Client& client);

}  // namespace rrun::aws
