#include "target/shared_options.hpp"

#include "base/units.hpp"
#include "job/values.hpp"

namespace rrun {

Option retries_option() {
  return {
      "retries", Option::Shape::kSingle, "N",
      "How often to go on after the machine is taken away (default: 3 with --spot or on k8s, 100 on Slurm, else 0)\n"
      "Each trial has its own count. Except on Slurm, runs on several nodes are not relaunched, and a relaunch "
      "searches all "
      "your zones, types and regions for `--wait-for-capacity`, or else for two minutes. On Slurm it counts "
      "preemptions and failed nodes, and not the jobs of a chain.",
      [](LaunchRequest& request, const Setting& setting) { request.job.retries = checked::count(setting.value, 0); }};
}

std::vector<Option> acquiring_options() {
  using enum Option::Shape;
  using R = LaunchRequest&;
  using S = const Setting&;
  return {retries_option(),
          {"disk", kSingle, "SIZE",
           "Size of the machine's disk (default: 150G on EC2, or the AMI's if that is more; 50G on k8s)\n"
           "On EC2, except on T types, it gets the throughput that the type can use, up to 600 MiB/s. That costs up to "
           "3 cents an "
           "hour, and rrun gives it up when it sees the instance parked, as often as AWS allows.",
           [](R r, S s) { r.job.cloud.disk_gib = parse_gibibytes(s.value); }},
          {"wait_for_capacity", kSingle, "DURATION",
           "Keep trying this long while there is no machine to spare\n"
           "Waiting costs nothing. On EC2, rrun does not wait if only quotas are in the way, except for instances of "
           "yours that "
           "are shutting down and still count against one. It waits up to 20 minutes for those, with or without this "
           "option. A pod always waits for devices that are in use, and with this option also for nodes and volumes "
           "that do not exist yet.",
           [](R r, S s) { r.job.wait_for_capacity = parse_duration(s.value); }},
          {"hold", kSingle, "DURATION",
           "How long a finished instance or pod waits for this computer before it powers off (default: 5m)\n"
           "It then parks with its results. A spot instance, or a pod with no claim, cannot park, and ends.",
           [](R r, S s) { r.job.hold = parse_duration(s.value); }}};
}

std::vector<Option> node_options() {
  using enum Option::Shape;
  using R = LaunchRequest&;
  using S = const Setting&;
  return {{"gpu", kSingle, "TYPE",
           "The type of GPU, as the cluster names it (default: any)\n"
           "`--devices` is how many each node gives. On a cluster its default is 1 with this option, and otherwise 0. "
           "On k8s it is a model such as `H100`, the value of a node's label, one of `nvidia`, `amd`, `gaudi` and "
           "`neuron`, or a resource such as `nvidia.com/mig-1g.10gb`.",
           [](R r, S s) {
             checked::require(is_plain(s.value, "._-+/") && !s.value.starts_with('-'), s.value, "a type of GPU",
                              "Write it like A100.");
             r.job.cloud.set("gpu", s.value);
           }},
          {"cpus", kSingle, "N",
           "How many processors each node gives\n"
           "On Slurm, a job with a quarter of a node's GPUs by default gets three quarters of a quarter of its "
           "processors and memory, which leaves room for what the node needs itself. A job with no GPU gets one "
           "processor for each rank, and the site's default memory. A pod by default reserves half a processor and 1G, "
           "and may use what is free.",
           [](R r, S s) { r.job.cloud.set("cpus", std::to_string(checked::count(s.value, 1, 65'535))); }},
          {"memory", kSingle, "SIZE", "How much memory each node gives, such as 32G",
           [](R r, S s) { r.job.cloud.set("memory", fmt::format("{}M", parse_mebibytes(s.value))); }}};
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
