#pragma once

#include "sync/manifest.hpp"

namespace rrun {

void save_manifest(const fs::path& file, const Manifest& manifest);
Manifest load_manifest(const fs::path& file);

}  // namespace rrun
