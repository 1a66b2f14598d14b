#pragma once

#include <string>

#include "base/fd.hpp"

// A small record in one disk block. It is overwritten in place, which still works on a full disk, and has a checksum,
// so that it can be read without a lock.

namespace rrun::agent::block {

// Empty if nothing has been written yet.
std::string read(const Fd& file);
void write(const Fd& file, const std::string& record, const fs::path& name);

// For a file that other hosts use too: each call opens it anew, as NFS demands. `load` fails if it is missing.
std::string load(const fs::path& path);
void save(const fs::path& path, const std::string& record);

}  // namespace rrun::agent::block
