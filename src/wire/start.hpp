#pragma once

// All that a machine is told in order to start a job.

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/screen.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun::wire {

// Where the keepers of a run's nodes find each other.
struct Group {
  std::size_t node = 0;
  Words addresses;
  std::vector<int> ports;
  std::string key;
  bool serves_lead = false;  // this node's job only serves mpirun on the first, and ends with it
};

enum class Role { kJob, kDev, kHolder, kController };

// What the machine needs for --notify. The job never sees it.
struct Notify {
  Words urls;
  std::string run;  // the one that the user launched, which may be a sweep or a pipeline
  std::string name;
  bool is_part = false;  // of that run, which cannot go on without its supervisor
  double spent_usd = 0;
  double hourly_usd = 0;
  bool is_cost_known = false;
  std::string own_run;
  bool is_guest = false;  // whose holder tells of all that is about the machine
};

// -> Report, once the job runs and needs no client
struct Start {
  Words command;
  std::string setup;
  Variables variables;
  std::string image;  // empty: no container
  Words docker_args;
  Words outputs;
  Seconds grace{0};
  Group group;

  Role role = Role::kJob;
  std::string vendor;
  std::vector<int> devices;
  Variables inputs;  // paths on the machine, by variable
  Variables links;   // to make in the job's folder: variables of `inputs`, by place
  Words overlays;
  std::string store;
  Seconds store_every = kForever;
  std::string setup_key;
  Words secret_names;
  Words checkpoints;

  std::string subfolder;        // the job's folder in the uploaded tree
  Words repositories;           // the folders in that tree which get a .git
  bool inherits_shell = false;  // its variables are those of the user's own shell
  std::string live_source;      // and then what the tree is a copy of
  Variables deps;               // the settings of agent/deps/install.sh; none: nothing is installed
  std::string deps_key;         // equal for equal environments
  Words tools;                  // to be fetched when the job calls one that it lacks
  std::string cache;            // for the two, as the machine chooses
  bool has_own_user = false;    // the image's, who has to be able to write to the tree
  bool has_input = false;
  std::optional<Screen> screen;  // of the terminal that it is to have
  Notify notify;
  std::string record;                      // of the run, for those who share `store`
  Words device_nodes;                      // see `DeviceAccess::nodes`
  std::string environment;                 // the folder for `deps`, if `Install` has chosen one
  Words container;                         // the command that enters `image`, where Docker does not
  int granted_cpus = 0;                    // if it has only a part of its machine, in a control group
  bool is_in_pod = false;                  // and so in its image already
  std::string metric;                      // as --metric has it
  std::optional<double> stops_early_from;  // that step, for a trial that judges itself
};

// Starts to download what `start` is going to install, while the rest of the folder is still on its way. -> Done
struct Foresee {
  Start start;
  Variables files;  // the content of those that declare it, by their place in the tree
};

}  // namespace rrun::wire
