#pragma once

#include <cstdint>

#include "base/text.hpp"
#include "base/units.hpp"
#include "sync/manifest.hpp"

namespace rrun {

inline constexpr std::size_t kMaxUploadEntries = 1'000'000;
inline constexpr std::uint64_t kMaxUploadBytes = 500 * kGiB;

struct Selection {
  Manifest manifest;
  Words left_out;  // top-level folders
};

// What git would keep of `root`, submodules and nested repositories included, and its empty folders.
// `rules` are further .gitignore patterns, which win over ignore files. Ignored folders are never entered.
Selection select_source(const fs::path& root, const Words& rules, const Checkpoint& checkpoint);

// The patterns of an ignore file, without its comments and blank lines.
Words parse_ignore_rules(std::string_view text);

}  // namespace rrun
