#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun {

inline constexpr const char* kDefaultResultsFolder = "rrun-results";
inline constexpr Seconds kDefaultMirror = 1min;   // where the machine may go with its disk
inline constexpr const char* kOwnStore = "auto";  // until the launch is planned

struct Limits {
  Seconds max_time = kForever;
  std::optional<double> max_cost;
  double for_controller = 0;  // its part of that cap

  [[nodiscard]] std::optional<double> cap_on_work() const {
    return max_cost ? std::optional(std::max(*max_cost - for_controller, 0.0)) : std::nullopt;
  }
};

// Where and how a machine is acquired.
struct CloudOptions {
  std::string region;  // with commas, several to try in order
  std::string profile;
  std::optional<int> disk_gib;
  Words tags;  // KEY=VALUE
  bool spot = false;
  std::map<std::string, std::string> options;  // that only one backend reads, by key; none is empty

  [[nodiscard]] std::string option(const std::string& key) const { return value_in(options, key); }
  void set(const std::string& key, const std::string& value) {
    options.erase(key);
    if (!value.empty()) options[key] = value;
  }
};

// What the user asked for, whether by flags, job file or Python. Empty text means "not given"; local paths are
// absolute.
struct Job {
  Words command;       // runs without a shell
  std::string script;  // or this does, under sh -c
  Words params;        // see command.hpp
  bool hydra_params = false;
  bool interactive = false;
  std::string on = "local";
  std::string controller;  // empty: this computer supervises
  std::string name;

  std::string source;  // empty: nothing is sent
  Words excludes;
  Words outputs;
  Words checkpoints;  // see sync/checkpoints.hpp
  std::string results;
  Seconds mirror = kForever;
  bool declines_mirror = false;  // the user has said so, whatever the machine turns out to be
  Words inputs;                  // see input.hpp
  std::string store;
  std::string resume;  // names a run; once the launch is planned, by its id
  bool git = false;

  std::string deps;  // auto, none or a file
  std::string image;
  std::string dockerfile;
  bool entrypoint = false;
  Words docker_args;
  std::optional<std::string> runtime_args;
  std::string setup;
  std::string remote_dir;

  Words env;  // NAME=VALUE; of two with one name the later wins
  std::string env_file;
  Words secrets;  // names only
  Words notify;   // URLs, which are secrets and so are never stored

  std::optional<int> devices;  // for each node
  bool all_devices = false;    // asked for by name: a shared host's free ones will not do
  bool shares_devices = false;
  bool declines_source_cache = false;
  std::map<std::string, std::string> shell_limits;  // CUDA_VISIBLE_DEVICES and its like, of a launch on this computer
  std::string launcher;
  std::optional<int> procs;
  int nodes = 1;

  Limits limits;
  Seconds boot_timeout = 15min;
  Seconds hold = 5min;
  Seconds grace = 30s;
  Seconds idle_timeout = kForever;

  int retries = 0;
  Seconds wait_for_capacity{0};
  Seconds keep{0};
  Seconds keep_on_failure{0};

  Words ports;  // LOCAL:REMOTE
  bool jupyter = false;

  std::string metric;                      // NAME:min or NAME:max
  std::optional<double> stops_early_from;  // that step, for a trial under --stop-early
  Words sources;                           // by which a stage is cached; none: by all files

  CloudOptions cloud;

  bool had_tokens = false;  // some text above was masked before it was stored, so it can no longer be run

  [[nodiscard]] bool has_command() const { return !command.empty() || !script.empty(); }
  [[nodiscard]] bool installs_deps() const { return !deps.empty() && deps != "none"; }
  // And asks nothing of a container.
  [[nodiscard]] bool brings_its_own_environment() const {
    return installs_deps() && image.empty() && docker_args.empty() && !runtime_args && !entrypoint;
  }
  [[nodiscard]] Seconds longest_keep() const { return std::max(keep, keep_on_failure); }
};

// A job, and how the launching command itself should behave.
struct LaunchRequest {
  Job job;
  bool is_stage = false;
  bool no_source = false;
  bool controller_is_default = false;  // and so is dropped for a job that cannot have one
  bool detach = false;
  bool dry_run = false;
  bool wait_cleanup = false;
  bool quiet = false;
  std::string events;
  Words matrix;  // NAME=V1,V2 or NAME+=VALUE
  std::optional<int> parallel;
  std::optional<int> samples;
  int seed = 0;
  bool stop_early = false;
  double stop_early_after = 0;
  bool rerun = false;
  std::string from_stage;
  Words warnings;
};

}  // namespace rrun
