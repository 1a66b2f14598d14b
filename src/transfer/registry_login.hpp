#pragma once

#include "job/job.hpp"
#include "wire/messages.hpp"

namespace rrun {

// Adds the login for the image's registry, if there is one: from the cloud whose own it is, else Docker's here.
void add_registry_login(wire::Pull& request, const Job& job, const CancelCheck& cancel_check);

}  // namespace rrun
