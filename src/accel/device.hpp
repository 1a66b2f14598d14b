#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/process.hpp"

namespace rrun {

// A process that has a device open.
struct DeviceUser {
  int pid = 0;
  std::string command;
  std::string container;
};

struct Device {
  int index = 0;
  int module = 0;  // the physical slot; only on Gaudi does it differ from the index
  std::string name;
  std::string address;  // NVIDIA: its UUID. AMD: its bus address
  int cores = 1;        // how many ranks it takes
  bool busy = false;    // it may be, although no holder can be seen
  std::vector<DeviceUser> users;
  Words claimed_by;       // the ids of other runs
  bool is_slice = false;  // of the card `index`, which MIG has split. Each has a `module` of its own, above any card's
  int capability = 0;     // NVIDIA's compute capability, with 8.6 as 86; 0 if it is not known
  std::string node;       // its file in /dev, where Docker needs that and the index does not tell it
  std::string given_as;   // what `Inventory::limits` call it

  [[nodiscard]] int claim_number() const { return is_slice ? module : index; }
};
using Devices = std::vector<Device>;

// What a machine's status tool says.
struct Inventory {
  std::string vendor = "none";
  std::string driver;
  Devices devices;           // by index
  std::string fault;         // what a tool that is installed said instead of listing devices
  Variables limits;          // such as CUDA_VISIBLE_DEVICES. `devices` are only those that they allow
  Words shared_nodes;        // the files in /dev that go with any of the devices
  bool is_starting = false;  // the machine is booting, and its devices cannot be used yet
};

// Runs a status tool.
using AskTool = std::function<Finished(const Words&)>;

// What makes some devices, and only those, a job's.
struct DeviceAccess {
  Words docker_args;
  Variables variables;
  Words nodes;  // to be named to Docker besides
};

struct DeviceGrant {
  Devices devices;
  bool is_all = true;
  bool in_container = false;
};

}  // namespace rrun
