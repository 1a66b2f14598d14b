#pragma once

#include <filesystem>
#include <functional>

#include "base/text.hpp"
#include "job/job.hpp"

namespace rrun {

// One value that the user gave for one option, still as text.
struct Setting {
  std::string key;
  std::string value;
  std::string origin;            // for messages: "--disk" or "rrun.yaml:7: disk"
  std::filesystem::path folder;  // what a relative path starts from
  bool from_file = false;        // a job file serves many targets; a flag was meant for this launch
  int stage = 0;                 // counts from 1 in the list of stages; 0 is outside it
  bool is_default = false;       // of the user's own, for every job: it gives way in silence where it does not fit
  std::string target;            // the named target of which it is a part
};
using Settings = std::vector<Setting>;

// The first line of a help text is its summary, for --help. The rest is Markdown, for the manual.
inline std::string summary_of(const std::string& help) { return help.substr(0, help.find('\n')); }
inline std::string details_of(const std::string& help) {
  return contains(help, "\n") ? help.substr(help.find('\n') + 1) : "";
}

// One row describes an option for the flags, the job file, the JSON Schema, the completions and the manual alike.
struct Option {
  enum class Shape { kSwitch, kSingle, kList, kPairs };

  std::string key;  // as in the job file; the flag has '-' for '_'
  Shape shape;
  std::string placeholder;
  std::string help;
  std::function<void(LaunchRequest&, const Setting&)> apply;
  std::string (*why_unused)(const Job&) = nullptr;  // empty if it counts
  Words only_for;                                   // the names of the backends that have brought it
  std::string group;                                // its heading in the help

  [[nodiscard]] std::string flag() const { return "--" + replace_all(key, "_", "-"); }
  [[nodiscard]] bool repeats() const { return shape == Shape::kList || shape == Shape::kPairs; }
};

struct Flag {
  std::string name;         // with its dashes
  std::string placeholder;  // empty for a switch
  std::string help;
  std::string short_name;
  std::string group;  // empty for those that a command lists first
  bool repeats = false;
};

}  // namespace rrun
