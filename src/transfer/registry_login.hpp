#pragma once

#include "job/job.hpp"

namespace rrun {

// The name under which Docker files a login for the image.
std::string registry_of(const std::string& image);

// USER:PASSWORD for the image's registry: from the cloud whose own it is, else the user's own Docker login. Empty if
// there is none.
std::string find_registry_login(const std::string& image, const Job& job, const CancelCheck& cancel_check);

}  // namespace rrun
