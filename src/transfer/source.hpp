#pragma once

#include "job/input.hpp"
#include "job/job.hpp"
#include "ledger/home.hpp"
#include "sync/selection.hpp"

namespace rrun {

// Which of this computer's files a job gets.

inline constexpr const char* kDefaultResultsFolder = "rrun-results";

// `also_not` are further files that must not be sent.
Selection select_files(const Job& job, const Home& home, Words also_not, const Checkpoint& checkpoint);

// Stands for the files that say what --setup installs: requirements, project and lock files.
std::string requirements_key(const fs::path& source, const Manifest& manifest);

// A local input as a tree: a folder's content, or one file in its folder.
struct InputFiles {
  fs::path root;
  Manifest manifest;
  std::string file;
};
InputFiles list_input(const Input& input);

// Empty unless the input lies inside the source folder.
std::string place_in_source(const Job& job, const Input& input);

}  // namespace rrun
