#include "target/shared_options.hpp"

#include "job/values.hpp"

namespace rrun {

Option retries_option() {
  return {
      "retries", Option::Shape::kSingle, "N",
      "How often to go on after the machine is taken away (default: 3 with --spot, 100 on Slurm, else 0)\n"
      "Each trial has its own count. On a cloud, runs on several nodes are not relaunched, and a relaunch searches all "
      "your zones, types and regions for `--wait-for-capacity`, or else for two minutes. On Slurm it counts "
      "preemptions and failed nodes, and not the jobs of a chain.",
      [](LaunchRequest& request, const Setting& setting) { request.job.retries = checked::count(setting.value, 0); }};
}

Option remote_dir_option() {
  return {
      "remote_dir", Option::Shape::kSingle, "DIR",
      "Where rrun keeps its files on the host (default: ~/.rrun)\n"
      "On `local` the default is inside the state folder. On Slurm the compute nodes have to see it at the same path.",
      [](LaunchRequest& request, const Setting& setting) {
        request.job.remote_dir = checked::not_empty(setting.value);
      }};
}

}  // namespace rrun
