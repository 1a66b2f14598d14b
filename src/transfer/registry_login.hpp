#pragma once

#include "job/job.hpp"

namespace rrun {

// The name under which Docker files a login for the image.
std::string registry_of(const std::string& image);

// USER:PASSWORD for the image's registry: from AWS for ECR, else the user's own Docker login. Empty if there is none.
std::string find_registry_login(const std::string& image, const std::string& aws_profile, const Checkpoint& checkpoint);

}  // namespace rrun
