#pragma once

#include <atomic>
#include <stop_token>

namespace rrun::agent {

// Asks the instance's metadata service every two seconds, until AWS is about to take it back or `stop` is requested.
void watch_for_spot_notice(const std::stop_token& stop, std::atomic<bool>& has_notice);

}  // namespace rrun::agent
