#pragma once

#include "job/option.hpp"

// The options that several backends bring, but not all.

namespace rrun {

Option retries_option();
Option remote_dir_option();

}  // namespace rrun
