#pragma once

#include "base/environment.hpp"
#include "job/job.hpp"
#include "wire/messages.hpp"

namespace rrun {

// Adds the login for the image's registry, if there is one: from the cloud whose own it is, else Docker's here.
void add_registry_login(wire::Pull& request, const Job& job, const CancelCheck& cancel_check);

// For a controller: the one that Docker has here for the image, if any.
Variables login_to_carry(const std::string& image, const CancelCheck& cancel_check);

}  // namespace rrun
