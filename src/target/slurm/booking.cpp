#include "target/slurm/booking.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "accel/vendor.hpp"
#include "base/units.hpp"
#include "target/slurm/options.hpp"

namespace rrun::slurm {
namespace {

using Groups = std::vector<NodeGroup>;

constexpr int kDefaultResumes = 100;
constexpr double kPartOfFairShare = 0.75;
constexpr Seconds kTimeToStart = 2min;

int number_in(const std::string& text) {
  return static_cast<int>(parse_number(text.substr(0, text.find('M'))).value_or(0));
}

// The value of the last of these.
std::optional<std::string> given(const Words& arguments, std::initializer_list<std::string_view> flags) {
  std::optional<std::string> value;
  for (const Assignment& argument : each_of(arguments, split_assignment)) {
    if (is_one_of(argument.name, flags)) value = argument.value.value_or("");
  }
  return value;
}

std::string partitions_of(const Job& job) {
  return given(extra_arguments(job), {"--partition"}).value_or(job.cloud.option("partition"));
}

Words names_of_partitions(const Groups& groups) {
  Words names;
  for (const NodeGroup& group : groups) add_once(names, group.partition);
  return names;
}

Groups in_partitions(const Groups& all, const std::string& named) {
  const Words names = names_of_partitions(all);
  for (const std::string& name : split(named, ',')) {
    if (has(names, name)) continue;
    throw Error(fmt::format("the cluster has no partition {}", in_quotes(name)),
                suggest(name, names, fmt::format("It has {}.", printable(join(names, ", ")))));
  }
  return those_of(all,
                  [&](const NodeGroup& group) { return named.empty() || has(split(named, ','), group.partition); });
}

// In the cluster's own spelling.
std::string type_of_gpu(const Groups& groups, const std::string& wanted, const std::string& where) {
  Words types;
  for (const NodeGroup& group : groups) {
    for (const auto& gpus : group.gpus) add_once(types, gpus.first);
  }
  std::erase(types, "");
  const auto found = std::ranges::find(types, to_lower(wanted), to_lower);
  if (wanted.empty() || has(types, wanted)) return wanted;
  if (found != types.end()) return *found;
  throw Error(fmt::format("{} has no GPU of the type {}", where, in_quotes(wanted)),
              types.empty()
                  ? "Leave --gpu out. Where a site names its GPUs by a feature, give --slurm-arg=--constraint=NAME."
                  : fmt::format("Its types are {}.", printable(join(types, ", "))));
}

template <class Get>
int most(const Groups& groups, const Get& get) {
  int found = 0;
  for (const NodeGroup& group : groups) found = std::max(found, std::invoke(get, group));
  return found;
}

struct Needs {
  std::string gpu;
  int devices = 0;
  int cpus = 0;  // 0: not given
  int memory_mib = 0;
  int nodes = 1;
};

// The nodes that can give it, in partitions that have enough of them.
Groups fitting(Groups groups, const Needs& needs, const std::string& where) {
  const auto narrow = [&](int wanted, const auto& get, const auto& text, const char* flag) {
    const int largest = most(groups, get);
    std::erase_if(groups, [&](const NodeGroup& group) { return std::invoke(get, group) < wanted; });
    if (!groups.empty()) return;
    throw Error(fmt::format("the job needs {} on one node, and the most that {} can give it is {}", text(wanted), where,
                            text(largest)),
                fmt::format("Lower {}, or see what the cluster has: rrun offers --on TARGET", flag));
  };
  const auto count = [](const char* noun) {
    return [noun](int number) { return count_of(static_cast<std::size_t>(number), noun); };
  };
  narrow(
      needs.devices, [&](const NodeGroup& group) { return group.gpus_of(needs.gpu); }, count("GPU"), "--devices");
  narrow(needs.cpus, &NodeGroup::cpus, count("processor"), "--cpus");
  narrow(
      needs.memory_mib, &NodeGroup::memory_mib,
      [](int mib) { return format_size(static_cast<std::uint64_t>(mib) * kMiB); }, "--memory");

  std::map<std::string, int> nodes;
  for (const NodeGroup& group : groups)
    nodes[group.partition] = std::min(nodes[group.partition] + group.count, group.most_nodes);
  const int largest = most(groups, [&](const NodeGroup& group) { return nodes[group.partition]; });
  std::erase_if(groups, [&](const NodeGroup& group) {
    return nodes[group.partition] < needs.nodes || group.least_nodes > needs.nodes;
  });
  if (!groups.empty()) return groups;
  if (largest >= needs.nodes)
    throw Error(fmt::format("{} takes only jobs on more nodes than {}", where, needs.nodes),
                "Choose another --partition.");
  throw Error(
      fmt::format("the job needs {} nodes, and the most that {} can give it is {}", needs.nodes, where, largest),
      "Lower --nodes.");
}

// A site's own defaults are often one processor and too little memory to import torch.
void add_fair_share(Needs& needs, const Groups& groups, const Job& job, const Words& extra) {
  double cpus = kForever.count();
  double memory = kForever.count();
  for (const NodeGroup& group : groups) {
    const double share = needs.devices == 0 ? 0 : kPartOfFairShare * needs.devices / group.gpus_of("");
    cpus = std::min(cpus, std::max(share * group.cpus, std::min<double>(job.procs.value_or(1), group.cpus)));
    memory = std::min(memory, share * group.memory_mib);
  }
  if (needs.cpus == 0 && !given(extra, {"--cpus-per-task", "--cpus-per-gpu", "--exclusive"}))
    needs.cpus = static_cast<int>(cpus);
  if (needs.memory_mib == 0 && !given(extra, {"--mem", "--mem-per-cpu", "--mem-per-gpu"}))
    needs.memory_mib = static_cast<int>(memory);
}

Inventory inventory_for(const Needs& needs, const Groups& groups, const Inventory& seen) {
  if (needs.devices == 0) return {};
  const std::string type = needs.gpu.empty() ? groups.front().gpus.begin()->first : needs.gpu;
  Inventory inventory{seen.devices.empty() ? vendor_named_by(type) : seen.vendor, seen.driver};
  for (int index = 0; index < needs.devices; ++index) {
    Device& device = inventory.devices.emplace_back(seen.devices.empty() ? Device{.name = type} : seen.devices.front());
    device.index = device.module = index;
  }
  return inventory;
}

Words arguments_for(const Job& job, const Needs& needs, Seconds time_limit, const Words& extra) {
  Words arguments = {fmt::format("--nodes={}", needs.nodes), "--ntasks-per-node=1", "--requeue"};
  for (const char* key : {"partition", "account"}) {
    if (!job.cloud.option(key).empty()) arguments.push_back(fmt::format("--{}={}", key, job.cloud.option(key)));
  }
  Words resources = split(given(extra, {"--gres"}).value_or(""), ',');
  if (needs.devices > 0)
    resources.insert(resources.begin(),
                     fmt::format("gpu:{}{}", needs.gpu.empty() ? "" : needs.gpu + ":", needs.devices));
  if (!resources.empty()) arguments.push_back("--gres=" + join(resources, ","));
  if (needs.cpus > 0) arguments.push_back(fmt::format("--cpus-per-task={}", needs.cpus));
  if (needs.memory_mib > 0) arguments.push_back(fmt::format("--mem={}M", needs.memory_mib));
  if (is_finite(time_limit)) arguments.push_back(fmt::format("--time={:.0f}", time_limit / 1min));
  return arguments + those_of(extra, [](const std::string& each) {
           return !is_one_of(split_assignment(each).name, {"--gres", "--time"});
         });
}

std::string describe(const Needs& needs, Seconds time_limit, bool is_chain) {
  Words parts = {needs.devices == 0 ? "no GPU"
                                    : fmt::format("{} x {}", needs.devices, needs.gpu.empty() ? "GPU" : needs.gpu)};
  if (needs.cpus > 0) parts.push_back(count_of(static_cast<std::size_t>(needs.cpus), "processor"));
  if (needs.memory_mib > 0) parts.push_back(format_size(static_cast<std::uint64_t>(needs.memory_mib) * kMiB));
  return fmt::format("{} with {}, for {}{}", count_of(static_cast<std::size_t>(needs.nodes), "node"), join(parts, ", "),
                     is_finite(time_limit) ? "up to " + format_duration(time_limit) : "the site's default time",
                     is_chain ? " at a time, as a chain of jobs" : "");
}

// Of one Slurm job, in whole minutes.
Seconds time_limit_for(const Job& job, const Groups& groups, const Words& extra, const std::string& where) {
  Seconds longest = std::ranges::min(groups, {}, &NodeGroup::time_limit).time_limit;
  if (const auto own = given(extra, {"--time"})) {
    const Seconds wanted = parse_time_limit(*own).value_or(kForever);
    if (wanted > std::ranges::max(groups, {}, &NodeGroup::time_limit).time_limit) {
      throw Error(
          fmt::format("--slurm-arg asks for more time than the {} that {} allows", format_duration(longest), where),
          "Give --max-time instead, which runs as a chain of jobs.");
    }
    longest = wanted;
  }
  return 1min * std::ceil(std::min(longest, job.limits.max_time + job.grace + kTimeToStart) / 1min);
}

}  // namespace

std::string kind_of_node(const Job& job) {
  return fmt::format("{} {} {}", partitions_of(job), to_lower(job.cloud.option("gpu")),
                     given(extra_arguments(job), {"--constraint"}).value_or(""));
}

Booking book(const Job& job, const wire::Host& login) {
  const Words extra = extra_arguments(job);
  const Groups all = parse_cluster(login.cluster);
  if (all.empty()) throw Error("sinfo lists no node of the cluster", "Check that your account may use it.");
  const std::string named = partitions_of(job).empty() ? login.usual_partition : partitions_of(job);
  const std::string where = named.empty() ? "the cluster" : "the partition " + named;
  Groups groups = in_partitions(all, named);
  Needs needs{.cpus = number_in(job.cloud.option("cpus")),
              .memory_mib = number_in(job.cloud.option("memory")),
              .nodes = job.nodes};
  needs.gpu = type_of_gpu(groups, job.cloud.option("gpu"), where);
  const Groups usual = those_of(groups, [](const NodeGroup& group) { return group.is_default; });
  const auto most_gpus = [&](const Groups& among) {
    return most(among, [&](const NodeGroup& group) { return group.gpus_of(needs.gpu); });
  };
  needs.devices = job.all_devices ? std::max(1, most_gpus(named.empty() && most_gpus(usual) > 0 ? usual : groups))
                                  : job.devices.value_or(needs.gpu.empty() ? 0 : 1);
  groups = fitting(groups, needs, where);
  const Words partitions = names_of_partitions(groups);
  // A site may send a job that names no partition to any, by what it asks for.
  if (named.empty() && has(groups, true, &NodeGroup::is_default))
    groups = those_of(groups, [](const NodeGroup& group) { return group.is_default; });
  add_fair_share(needs, groups, job, extra);

  Booking booking{.node = {.architecture = login.architecture}};
  booking.node.inventory = inventory_for(needs, groups, login.inventory);
  wire::Submit& order = booking.order;
  order.time_limit = time_limit_for(job, groups, extra, where);
  order.nodes = job.nodes;
  order.kind_of_node = kind_of_node(job);
  order.most_resumes = job.cloud.option("retries").empty() ? kDefaultResumes : number_in(job.cloud.option("retries"));
  const bool is_chain = is_finite(job.limits.max_time) && job.limits.max_time > order.time_limit;
  order.arguments = arguments_for(job, needs, order.time_limit, extra);
  if (order.most_resumes == 0 && !is_chain) order.arguments.emplace_back("--no-requeue");
  if (is_chain && has(extra, "--no-requeue"))
    throw Error("a --max-time beyond the time limit needs a job that may be requeued",
                "Leave --slurm-arg=--no-requeue out, or give --retries 0.");
  order.cure = fmt::format(
      "Check --account, --slurm-arg and the site's limits. These partitions have such nodes: {}. For a limit on "
      "time, give that as --slurm-arg=--time=LIMIT.",
      printable(join(partitions, ", ")));
  booking.description = describe(needs, order.time_limit, is_chain);
  if (!has(groups, true, &NodeGroup::is_open)) booking.description += "; that partition starts no jobs at present";
  return booking;
}

}  // namespace rrun::slurm
