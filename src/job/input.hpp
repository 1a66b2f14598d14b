#pragma once

#include <filesystem>
#include <string>

#include "job/job.hpp"

namespace rrun {

// Data that the job finds at $RRUN_INPUT_NAME: the meaning of --input.
struct Input {
  enum class Kind { kLocal, kHost, kS3, kRun };

  std::string name;  // in upper case
  Kind kind = Kind::kLocal;
  std::string location;  // a path here, a path on the machine, a URL, or a reference to a run

  [[nodiscard]] std::string variable() const { return "RRUN_INPUT_" + name; }
};

Input parse_input(const std::string& text);

// As a `Job` holds it: a local path is absolute, and exists.
std::string checked_input(const std::string& text, const std::filesystem::path& relative_to);

// Empty unless the input lies inside the source folder.
std::string place_in_source(const Job& job, const Input& input);

// s3://BUCKET[/PREFIX], with no slash at the end.
std::string checked_s3_url(const std::string& text);

}  // namespace rrun
