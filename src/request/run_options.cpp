#include <limits>
#include "base/units.hpp"
#include "metrics/goal.hpp"
#include "request/option_groups.hpp"
#include "target/registry.hpp"

namespace rrun::option_groups {

std::vector<Option> machines() {
  return {
      {"on", kSingle, "TARGET",
       "Where to run: local (default), ssh://HOST, slurm://HOST, k8s, an EC2 type, or a need: A100:8\n"
       "- `local` runs the job in a copy of the folder on this computer.\n"
       "- `ssh://[USER@]HOST[:PORT]` uses your own ssh configuration. `ssh://a,ssh://b` makes each host a node.\n"
       "- `slurm://[USER@]HOST[:PORT]` is a Slurm cluster through that login node, and `slurm` the one whose login "
       "node this is.\n"
       "- `k8s` is the Kubernetes cluster that your kubectl reaches.\n"
       "- `g5.xlarge,g6.xlarge` tries those EC2 types in order.\n"
       "- `A100:8` takes the cheapest type with at least eight devices of that model. `A100-80GB:8` and `gpu-24GB:1` "
       "also ask for memory on each.\n"
       "- `gpu:1` takes any NVIDIA GPU, `neuron:1` any device of that vendor, and `cpu:16` a C or M type with 16 to 32 "
       "vCPUs. These choose only x86-64 types.\n"
       "- Any name under `targets` in your config file stands for the keys that it has there.\n"
       "A need tries its eight cheapest fits in all the regions that you name, but none above twice the lowest price.",
       [](R r, S s) { r.job.on = backend_for(s.value).checked_target(s.value); }},
      {"controller", kSingle, "ec2|k8s|ssh://HOST|none",
       "Supervise from there, so that the work goes on while this computer is off (default: none)\n"
       "- `ec2` starts a t3.small, after `rrun setup aws`. It is paid from the same `--max-cost`, has a disk of the "
       "same `--disk` for all results, and parks with them until you fetch them. It launches only EC2 instances, and "
       "cannot "
       "be combined with `--tunnel` or `--security-group`.\n"
       "- `k8s` starts a small pod in the namespace of `--on k8s`, with a claim of the same `--disk`.\n"
       "- `ssh://HOST` uses a host of yours, which may also be the target. It reaches other hosts and AWS with its own "
       "keys. For EC2 it needs curl 7.86 or later.\n"
       "The controller gets the folder, local inputs, secrets and your login for the image's registry, and never your "
       "AWS keys. It keeps no machine, so leave `--keep` out.",
       [](R r, S s) { r.job.controller = checked_controller(s.value); }},
      {"devices", kSingle, "N|all",
       "How many devices to use on each node (default: all, and on a cluster none)\n"
       "On your own host with no launcher, the default is all that are free. `0` takes "
       "none. Gaudi cards work together only as 1, as aligned groups of 2 or 4, or all. Each MIG slice is a device, "
       "and with no launcher the default "
       "takes only one.\n"
       "The job stays inside the devices that `CUDA_VISIBLE_DEVICES`, `ROCR_VISIBLE_DEVICES`, `HIP_VISIBLE_DEVICES`, "
       "`HABANA_VISIBLE_MODULES` or `NEURON_RT_VISIBLE_CORES` allow, whether you give that with `--env` or your "
       "shell on the machine has it.",
       [](R r, S s) {
         r.job.all_devices = s.value == "all";
         if (!r.job.all_devices) r.job.devices = checked::count(s.value, 0);
       }},
      {"share_devices", kSwitch, "",
       "Use devices that other processes or runs hold, if too few are free\n"
       "rrun takes those with the fewest holders. With `--parallel`, several trials can then work on one card.",
       [](R r, S s) { r.job.shares_devices = checked::boolean(s.value); }},
      {"launcher", kSingle, "mpi|torchrun|deepspeed",
       "Run the command once for each device, through this launcher (default: none)\n"
       "It must be installed where the job runs. Each rank gets `RANK`, `LOCAL_RANK`, `WORLD_SIZE`, "
       "`LOCAL_WORLD_SIZE`, `MASTER_ADDR` and `MASTER_PORT`. When the job is stopped, the ranks get SIGTERM and the "
       "whole of `--grace`.\n"
       "Under `mpi`, each rank is bound to an equal share of the cores. torchrun runs in the command's Python. "
       "DeepSpeed on several nodes needs 0.14.5, or Habana's fork 1.20.",
       [](R r, S s) { r.job.launcher = checked::launcher(s.value); }},
      {"procs", kSingle, "N",
       "How many ranks to start on each node (default: one for each device)\n"
       "On Neuron the default is one for each core, and with no devices it is 1.",
       [](R r, S s) { r.job.procs = checked::count(s.value, 1); }},
      {"nodes", kSingle, "N",
       "How many machines to use (default: 1, or as many hosts as --on names)\n"
       "With no launcher the command runs once on each node. A command that starts with `mpirun` runs only on the "
       "first, and reaches the others without sshd.\n"
       "On EC2 all nodes start together, in one zone and a cluster placement group. A `--security-group` of your own "
       "must admit its own members. Types with EFA get one EFA interface, or in a private subnet one for each network "
       "card.",
       [](R r, S s) { r.job.nodes = checked::count(s.value, 1); }},
      {"keep", kSingle, "DURATION",
       "Keep the machine this long after the job, so that the next launch starts at once\n"
       "It is for a single node. The next launch with the same `--on` and machine options takes it, whatever its "
       "project. One without `--keep` "
       "ends it afterwards. The waiting time is billed to the run that kept it, within its `--max-cost`.\n"
       "The next job finds a fresh folder, and none of the last job's variables or processes. The container and what "
       "`--setup` made are reused until the setup text, the image or a dependency file changes. A script that "
       "`--setup` calls does not count, so change the text too.",
       [](R r, S s) { r.job.keep = parse_duration(s.value); }},
      {"keep_on_failure", kSingle, "DURATION", "Like --keep, but only if the job fails",
       [](R r, S s) { r.job.keep_on_failure = parse_duration(s.value); }},
  };
}

std::vector<Option> limits() {
  return {
      {"max_cost", kSingle, "USD|none",
       "Stop in time to keep the bill under this many dollars (default: none)\n"
       "The cap covers start-up, the job, collecting and powering off, for all nodes, attempts, trials and stages "
       "together. Data transfer and a parked disk are extra. A cap is refused if the price is unknown.",
       [](R r, S s) { r.job.limits.max_cost = s.value == "none" ? std::nullopt : std::optional(parse_usd(s.value)); }},
      {"max_time", kSingle, "DURATION|none",
       "Stop the job after it has run this long (default: 24h on EC2 and k8s, else none)\n"
       "It covers all attempts of a run together, and each trial or stage on its own. On Slurm, time in the queue does "
       "not count, and more than the partition allows runs as a chain of jobs. rrun warns when a quarter of the "
       "time is left, or an hour if that is less.",
       [](R r, S s) { r.job.limits.max_time = checked::limit(s.value); }},
      {"idle_timeout", kSingle, "DURATION|none",
       "Stop the job once all its devices have been idle this long (default: none)\n"
       "A device is idle below 1% load. `--setup` does not count, but allow for the time that your job takes to "
       "download, compile or save. A job is never stopped this way if one of its devices cannot be measured.",
       [](R r, S s) { r.job.idle_timeout = checked::limit(s.value); }},
      {"grace", kSingle, "DURATION", "How long a stopped job has to save, from SIGTERM to SIGKILL (default: 30s)",
       [](R r, S s) { r.job.grace = parse_duration(s.value); }},
      {"boot_timeout", kSingle, "DURATION",
       "Give up on a machine that is out of touch this long before the job starts (default: 15m)\n"
       "A bare-metal instance gets 30 minutes. On EC2, start-up as a whole may take an hour, or this long if that is "
       "more, plus 2 s for each MB to send.",
       [](R r, S s) { r.job.boot_timeout = checked::positive_duration(s.value); }},
  };
}

std::string checked_source(const std::string& pattern) {
  std::string path = std::filesystem::path(pattern).lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  if (path.empty() || pattern.starts_with('/'))
    throw Error(in_quotes(pattern) + " is not a path from the job's folder", "Write it like src or train.py.");
  return path;
}

std::vector<Option> series() {
  return {
      {"matrix", kPairs, "NAME=V1,V2",
       "Run once for each combination of values, with {NAME} replaced\n"
       "`{NAME}` is replaced in the command, in variables and in every other option; other braces and `${NAME}` are "
       "left alone. A name that appears nowhere sets the option of that name. The last name changes fastest. In the "
       "job file, a value in a list may hold a comma, and the matrix may also be a list of chosen combinations, such "
       "as "
       "`[{lr: 0.1, batch: 16}, {lr: 0.2, batch: 64}]`.\n"
       "In a shell line a value stays one word of text. Where rrun cannot make sure of that, as in `eval`, arithmetic "
       "or a nested `sh -c`, it refuses the launch: add `--env 'VALUE={NAME}'` and write `\"$VALUE\"`.",
       [](R r, S s) { r.matrix.push_back(s.value); }},
      {"samples", kSingle, "N",
       "Draw N different trials from the matrix at random, instead of running all\n"
       "A name may then have a range: `LOW..HIGH`, or `LOW..HIGH:log` for one that spans orders of magnitude. A range "
       "between whole numbers gives whole numbers.",
       [](R r, S s) { r.samples = checked::count(s.value, 1); }},
      {"seed", kSingle, "N",
       "Which trials --samples draws (default: 0)\nThe same seed draws the same ones, and more `--samples` add to "
       "them. "
       "The job does not see it.",
       [](R r, S s) { r.seed = checked::count(s.value, 0, std::numeric_limits<int>::max()); }},
      {"metric", kSingle, "NAME:min|max",
       "Which metric says what is better (default: one whose name leaves no doubt)\n"
       "It ranks trials, decides for `--stop-early`, and chooses the trial whose files the next stage gets.",
       [](R r, S s) {
         parse_goal(s.value);
         r.job.metric = s.value;
       }},
      {"stop_early", kSwitch, "",
       "End trials that are behind the others, and give their devices to the next\n"
       "Trials are compared at the 3rd, 9th, 27th and so on value of the metric, and the best third goes on. A trial "
       "that is stopped gets SIGTERM and `--grace`, and its results so far come back.",
       [](R r, S s) { r.stop_early = checked::boolean(s.value); }},
      {"stop_early_after", kSingle, "STEP",
       "Compare no trials before this step, or epoch\nGive it for a metric that is logged at every step, or that says "
       "little until a warm-up is over.",
       [](R r, S s) { r.stop_early_after = checked::count(s.value, 0, std::numeric_limits<int>::max()); }},
      {"parallel", kSingle, "N",
       "How many instances a sweep uses at once, or on your own host how many trials (default: 1)\n"
       "With `--devices K`, trials are packed side by side, and on your own host the default is as many as the devices "
       "hold. A trial with `--nodes` has instances of its own. On Slurm it is how many trials may run at once, and the "
       "default is all.",
       [](R r, S s) { r.parallel = checked::count(s.value, 1); }},
      {"rerun", kSwitch, "",
       "Run every stage, even if nothing has changed\n"
       "Use it after changing what the cache cannot see: limits, the values of secrets, data elsewhere, or what an "
       "image's tag points to.",
       [](R r, S s) { r.rerun = checked::boolean(s.value); }},
      {"from_stage", kSingle, "STAGE",
       "Run this stage and the later ones, on the last results of those before it\n"
       "The earlier stages are taken from the newest launch of this folder in which they succeeded, whatever has "
       "changed since.",
       [](R r, S s) { r.from_stage = s.value; }},
      {"sources", kList, "PATTERN",
       "A file or folder that a stage depends on (default: all that are sent)\n"
       "It is meant as a key of a stage, which is then run again only if one of these has changed, or its options, its "
       "declared dependencies or an earlier stage. The stage still gets the whole folder. Patterns are as for "
       "`--output`.",
       [](R r, S s) { r.job.sources.push_back(checked_source(s.value)); }},
  };
}

std::vector<Option> following() {
  return {
      {"name", kSingle, "NAME", "Name of the run (default: the folder's)",
       [](R r, S s) { r.job.name = checked::run_name(s.value); }},
      {"detach", kSwitch, "", "Return once the job has started, and print the run's id",
       [](R r, S s) { r.detach = checked::boolean(s.value); }},
      {"dry_run", kSwitch, "", "Show the plan, price and upload, and create nothing",
       [](R r, S s) { r.dry_run = checked::boolean(s.value); }},
      {"interactive", kSwitch, "",
       "Give the job your stdin or terminal, as for breakpoint()\n"
       "On a terminal, stdout and stderr become one stream with CRLF line ends, in the log too. From a pipe the bytes "
       "pass exactly. With `--detach`, nothing is passed on until `rrun attach -i`.\n"
       "It is for one process, so it cannot be combined with a launcher, nodes, a sweep or stages. Piped input cannot "
       "be given twice, so on spot it needs `--retries 0`.",
       [](R r, S s) { r.job.interactive = checked::boolean(s.value); }},
      {"port", kList, "[LOCAL:]PORT",
       "Make a port of the job available on 127.0.0.1 here\n"
       "It travels through SSH to the machine's loopback, and lasts as long as the job, also with `--detach`. On "
       "`local` the job's ports are here already, and cannot be renumbered.",
       [](R r, S s) { r.job.ports.push_back(checked::port_pair(s.value)); }},
      {"notify", kList, "URL",
       "Post to this webhook when the run ends, nears a limit, is reclaimed or parks\n"
       "Slack, Discord and ntfy addresses get their own format, and any other gets [JSON](json.md#notice). In place of "
       "the URL you can name a variable that holds it. The URL is never saved or shown, and the job cannot see it. A "
       "hook that fails gets two more tries and a warning, and never harms the run.",
       [](R r, S s) { add_once(r.job.notify, checked::hook_url(s.value)); }},
      {"wait_cleanup", kSwitch, "",
       "Return only when all is cleaned up, as CI needs\n"
       "Otherwise the command returns when billing has ended, and a background process removes the security group "
       "later.",
       [](R r, S s) { r.wait_cleanup = checked::boolean(s.value); }},
      {"quiet", kSwitch, "", "Print only the job's output, warnings and errors",
       [](R r, S s) { r.quiet = checked::boolean(s.value); }},
      {"events", kSingle, "FILE", "Write the run's events to this file as JSON lines",
       [](R r, S s) { r.events = local_path(s); }},
  };
}

}  // namespace rrun::option_groups
