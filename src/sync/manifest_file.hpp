#pragma once

#include <span>

#include "base/fd.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// A compact form, since a manifest may hold a million entries and is read several times in a launch.
// Packed manifests may be joined end to end.
std::string pack_manifest(std::span<const Entry> entries);
void unpack_manifest(std::string_view bytes, Manifest& into);

void save_manifest(const fs::path& file, const Manifest& manifest);
Manifest load_manifest(const fs::path& file);
Manifest load_manifest_if_any(const fs::path& file);

}  // namespace rrun
