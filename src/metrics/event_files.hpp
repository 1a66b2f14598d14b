#pragma once

#include "metrics/source.hpp"

namespace rrun {

// TensorBoard's scalars, as `read_records` reads them.
std::uint64_t read_events(std::string_view bytes, std::uint64_t left, MetricSource& into);

}  // namespace rrun
