#pragma once

#include "job/option.hpp"

// The options that several backends bring, but not all.

namespace rrun {

Option retries_option();
// With that one.
std::vector<Option> acquiring_options();
// What a node of a cluster has to give.
std::vector<Option> node_options();
Option remote_dir_option();

}  // namespace rrun
