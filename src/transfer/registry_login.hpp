#pragma once

#include "job/job.hpp"
#include "wire/messages.hpp"

namespace rrun {

// The name under which Docker files a login for the image.
std::string registry_of(const std::string& image);

// Adds the login for the image's registry, if there is one: from the cloud whose own it is, else Docker's here.
void add_registry_login(wire::Pull& request, const Job& job, const CancelCheck& cancel_check);

}  // namespace rrun
