#pragma once

#include "target/discovery.hpp"

namespace rrun::ec2 {

// This owner's instances and groups. See `Backend::discover`.
Discovery find_by_tags(const SearchScope& scope, const CancelCheck& cancel_check);

}  // namespace rrun::ec2
