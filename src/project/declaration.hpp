#pragma once

// Reads a project's dependency files as far as a launch has to know them. Resolving is the installers' work.

#include <vector>

#include "base/fd.hpp"
#include "job/project.hpp"

namespace rrun {

struct Declared {
  Declaration declaration;
  std::vector<fs::path> needed;     // the files and folders that the installer reads
  std::vector<fs::path> versioned;  // the packages whose builds ask git for their version
  Words absolute;                   // paths that it names in full, which only this computer has
  std::string why_not_linux;
  std::string why_only_cpu;  // why its torch could use no GPU
};

Declared read_declaration(const fs::path& file, const fs::path& source);

// Poetry's ^3.10 or ~3.10 as other tools write it.
std::string standard_range(const std::string& range);

}  // namespace rrun
