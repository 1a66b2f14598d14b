#pragma once

#include "target/backend.hpp"

namespace rrun::ec2 {

std::unique_ptr<Backend> make_backend();

}  // namespace rrun::ec2
