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
  std::string address;  // NVIDIA: its UUID. AMD: its bus address, which the agent turns into its render node
  int cores = 1;        // how many ranks it takes
  bool busy = false;    // it may be, although no holder can be seen
  std::vector<DeviceUser> users;
  std::string claimed_by;  // another run's id
};
using Devices = std::vector<Device>;

// What a machine's status tool says.
struct Inventory {
  std::string vendor = "none";
  std::string driver;
  Devices devices;    // by index
  std::string fault;  // what a tool that is installed said instead of listing devices
};

// Runs a status tool.
using AskTool = std::function<Finished(const Words&)>;

// What makes some devices, and only those, a job's.
struct DeviceAccess {
  Words docker_args;
  Variables variables;
};

struct DeviceGrant {
  Devices devices;
  bool is_all = true;
  bool in_container = false;
};

}  // namespace rrun
