#pragma once

#include "sync/snapshot.hpp"

// What tells, with or without git, which files of code and settings differed between two runs.
namespace rrun {

inline constexpr const char* kCapturedCode = "code";  // in the folder of a snapshot

// Of the few hundred that are nearest to the top.
std::string digests_of_code(const Snapshot& snapshot);

struct CodeDigests {
  std::map<std::string, std::string> by_path;
  bool is_complete = false;
};
CodeDigests read_code_digests(const fs::path& file);

}  // namespace rrun
