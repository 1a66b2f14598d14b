#pragma once

#include <cstdint>

#include "sync/batch.hpp"
#include "sync/tree.hpp"

namespace rrun {

// Calls `take` with each piece of a batch and its bytes, having checked that they fit together.
void for_each_piece(const Batch& batch, const std::function<void(const Piece&, std::string_view)>& take);

// Writes part of an upload straight into a tree that nothing uses yet.
void unpack(const Batch& batch, Tree& tree);

}  // namespace rrun
