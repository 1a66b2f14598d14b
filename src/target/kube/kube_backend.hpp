#pragma once

#include "target/backend.hpp"

namespace rrun::kube {

std::unique_ptr<Backend> make_backend();

}  // namespace rrun::kube
