#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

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
};
using Settings = std::vector<Setting>;

// The keys that only a job file has: `command` is one word of the command, `script` a whole shell line.
inline constexpr std::string_view kCommandKey = "command";
inline constexpr std::string_view kScriptKey = "script";
inline constexpr std::string_view kStagesKey = "stages";

// One row describes an option for the flags, the job file, the JSON Schema and the completions alike.
struct Option {
  enum class Shape { kSwitch, kSingle, kList, kPairs };
  enum class Scope { kEverywhere, kEc2, kOwnHosts };

  std::string key;  // as in the job file; the flag has '-' for '_'
  Shape shape;
  std::string placeholder;
  std::string help;
  std::function<void(LaunchRequest&, const Setting&)> apply;
  Scope scope = Scope::kEverywhere;

  [[nodiscard]] std::string flag() const { return "--" + replace_all(key, "_", "-"); }
  [[nodiscard]] bool repeats() const { return shape == Shape::kList || shape == Shape::kPairs; }
};

const std::vector<Option>& all_options();
const Option* find_option(std::string_view key);

// A duration, or "none" or "off" for no limit.
Seconds parse_limit(std::string_view text);

}  // namespace rrun
