#pragma once

#include "target/registry.hpp"

namespace rrun {

Backends built_in_backends();

}  // namespace rrun
