#pragma once

#include "job/job.hpp"
#include "target/kube/objects.hpp"

namespace rrun::kube {

// What --gpu and --devices come to.
struct DeviceRequest {
  int count = 0;
  std::string vendor = "none";
  std::string resource;
  std::string name;
  std::map<std::string, Words> labels;  // a node fits if any one of them has one of its values; none: all fit
};

DeviceRequest devices_for(const Job& job);

// Lets `pod` run on the nodes that have such devices, which are often tainted.
void tolerate(Json& pod, const DeviceRequest& devices);
void ask_for(Json& pod, const DeviceRequest& devices);

}  // namespace rrun::kube
