#pragma once

#include "base/fd.hpp"

// What only some systems can do with an open file. Elsewhere each of these answers no.
namespace rrun {

// Whether any process, in any container, has open for writing the file that `reader` has open for reading.
bool has_a_writer(const Fd& reader);

// Makes `copy` share the blocks of `original` until either changes.
bool clone_file(const Fd& original, const Fd& copy);

}  // namespace rrun
