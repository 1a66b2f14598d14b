#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "base/units.hpp"
#include "wire/messages.hpp"

// A frame is three little-endian 32-bit sizes, then the header and the body:
//   header size | body size as sent | body size, which differs if the body is compressed with zstd
namespace rrun::wire {

inline constexpr std::size_t kMaxFramePart = 16 * kMiB;

std::string to_frame(Message message);

// `read` returns exactly as many bytes as it is asked for, or throws.
Message read_frame(const std::function<std::string(std::size_t)>& read);

}  // namespace rrun::wire
