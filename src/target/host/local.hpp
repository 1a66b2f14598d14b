#pragma once

#include "target/backend.hpp"

namespace rrun {

std::unique_ptr<Backend> make_local_backend();

}  // namespace rrun
