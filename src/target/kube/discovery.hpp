#pragma once

#include "target/discovery.hpp"

namespace rrun::kube {

// By their labels, in the namespace that kubectl would choose and in those that `scope` names.
Discovery find_by_labels(const SearchScope& scope, const CancelCheck& cancel_check);

}  // namespace rrun::kube
