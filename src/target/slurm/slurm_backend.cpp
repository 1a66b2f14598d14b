#include "target/slurm/slurm_backend.hpp"

#include <fmt/format.h>

#include "accel/vendor.hpp"
#include "base/hash.hpp"
#include "job/values.hpp"
#include "target/host/host_backend.hpp"
#include "target/slurm/booking.hpp"
#include "target/slurm/options.hpp"
#include "transport/to_node.hpp"

namespace rrun::slurm {
namespace {

constexpr std::string_view kHere = "slurm";
constexpr std::string_view kScheme = "slurm://";

// It opens no shared connection of its own, which would take the place of the one that the user has logged in with.
std::unique_ptr<Transport> reach(const std::string& target, const std::string& remote_dir) {
  const std::string folder = remote_dir.empty() ? kDefaultRemoteDir : remote_dir;
  if (target == kHere) return std::make_unique<LocalTransport>(folder);
  SshSettings ssh = settings_for(parse_ssh_host(target));
  ssh.allows_lanes = false;  // the sessions that a login node allows are shared out already
  return std::make_unique<SshTransport>(std::move(ssh), folder);
}

std::string how_to_log_in(const std::string& target) {
  if (target == kHere) return "Check that this computer is a login node of the cluster.";
  const SshHost named = parse_ssh_host(target);
  return fmt::format(
      "Check that ssh reaches it without asking anything. If it wants a password or a second factor, put this in "
      "~/.ssh/config:\n  Host {0}\n    ControlMaster auto\n    ControlPath ~/.ssh/open-%C\n    ControlPersist 12h\n"
      "and log in once with `ssh {1}{2}{0} true`. rrun uses that open connection.",
      named.host, named.port.empty() ? "" : "-p " + named.port + " ",
      named.user.empty() ? "" : shell_quote(named.user) + "@");
}

// For a command that has no run, and leaves nothing there but the agent.
class Inquiry {
 public:
  Inquiry(const Job& job, const CancelCheck& cancel_check) try : link_(*reach(job.on, job.remote_dir), cancel_check) {
    link_.ask<wire::Report>(wire::Hello{random_id(10)});
  } catch (const wire::LinkLost& loss) {
    throw Error(fmt::format("cannot connect to {}: {}", job.on, loss.what()), how_to_log_in(job.on));
  }

  wire::Host ask(const wire::Survey& question) { return link_.ask<wire::Host>(question); }

 private:
  AgentLink link_;
};

class LoginNode : public Machine {
 public:
  explicit LoginNode(MachineRecord machine) : machine_(std::move(machine)) {}

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience /*patience*/) const override {
    return reach(machine_.target, machine_.remote_dir);
  }
  [[nodiscard]] std::unique_ptr<Transport> transport_to_job() const override {
    return std::make_unique<ToNode>(transport(Patience::kLong), machine_.run_id);
  }
  [[nodiscard]] std::string advice_if_silent() const override { return how_to_log_in(machine_.target); }

  Booking book(const RunRecord& run, AgentLink& link) override {
    Job job = run.job;
    if (job.interactive && !run.screen) job.cloud.set("retries", "0");  // what was piped to it cannot be given again
    return slurm::book(job, link.ask<wire::Host>(wire::Survey{.kind_of_node = kind_of_node(job)}));
  }

 private:
  MachineRecord machine_;
};

std::vector<Offer> offers_of(const std::vector<NodeGroup>& groups, const std::string& target) {
  std::vector<Offer> offers;
  for (const NodeGroup& group : groups) {
    for (const auto& [type, count] : group.gpus.empty() ? std::map<std::string, int>{{"", 0}} : group.gpus) {
      const Offer offer{.type = group.partition,
                        .region = target,
                        .vendor = count == 0 ? "none" : vendor_named_by(type),
                        .device_name = count > 0 && type.empty() ? "GPU" : type,
                        .devices = count,
                        .vcpus = group.cpus,
                        .memory_mib = group.memory_mib,
                        .nodes = 0,
                        .time_limit = group.time_limit};
      const auto shape = [](const Offer& each) {
        return std::tie(each.type, each.device_name, each.devices, each.vcpus, each.memory_mib);
      };
      auto same = std::ranges::find(offers, shape(offer), shape);
      if (same == offers.end()) same = offers.insert(same, offer);
      same->nodes = same->nodes.value_or(0) + group.count;
      const int used = group.used_gpus.contains(type) ? group.used_gpus.at(type) : 0;
      if (group.is_open && group.is_working) same->free_devices += group.count * std::max(count - used, 0);
    }
  }
  return offers;
}

class SlurmBackend : public Backend {
 public:
  [[nodiscard]] const Traits& traits() const override {
    static constexpr Traits kTraits{.name = "Slurm", .spelling = "slurm://[USER@]HOST", .is_queued = true};
    return kTraits;
  }

  [[nodiscard]] bool recognises(std::string_view target) const override {
    return target == kHere || target.starts_with("slurm:");
  }
  [[nodiscard]] std::string advice_for(std::string_view target) const override {
    return contains(to_lower(target), "slurm") || target == "sbatch" ? "Did you mean slurm://HOST?" : "";
  }

  [[nodiscard]] std::string checked_target(const std::string& target) const override {
    if (target == kHere) return target;
    checked::require(target.starts_with(kScheme), target, "a cluster",
                     "Write slurm://[USER@]HOST with its login node, or on that node just slurm.");
    parse_ssh_host(target);
    return target;
  }

  [[nodiscard]] std::vector<Option> options() const override { return slurm::options(); }

  void check_job(const Job& job) const override {
    if (!job.dockerfile.empty())
      throw Error("a cluster has no Docker to build --dockerfile with",
                  "Build and push it elsewhere, and give --image; or use --deps.");
    if (!job.store.empty())
      throw Error("--store does not work on Slurm, whose nodes may have no way to S3",
                  "Leave it out: results wait on the cluster's disk until you fetch them.");
    if (job.devices == 0 && !job.cloud.option("gpu").empty())
      throw Error("--gpu and --devices 0 contradict", "Give only one.");
  }

  [[nodiscard]] Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const override {
    machine.remote_dir = job.remote_dir.empty() ? kDefaultRemoteDir : job.remote_dir;
    planning.find_kept({});
    Proposal proposal{std::move(machine)};
    if (!planning.checks_now) return proposal;
    const Booking booking = book(job, Inquiry(job, planning.cancel_check).ask({.kind_of_node = kind_of_node(job)}));
    proposal.description = {"It would ask for " + booking.description,
                            "sbatch " + printable(shell_join(booking.order.arguments))};
    return proposal;
  }

  [[nodiscard]] std::unique_ptr<Machine> open(const MachineContext& /*context*/,
                                              const MachineRecord& machine) const override {
    return std::make_unique<LoginNode>(machine);
  }

  [[nodiscard]] std::vector<Check> examine(const Job& job, const Home& /*home*/,
                                           const CancelCheck& cancel_check) const override {
    std::optional<Inquiry> login;
    wire::Survey question{.kind_of_node = kind_of_node(job)};
    wire::Host cluster;
    const std::vector<std::pair<const char*, std::function<std::string()>>> steps = {
        {"connection",
         [&] {
           login.emplace(job, cancel_check);
           return "the agent runs there";
         }},
        {"slurm",
         [&] {
           return count_of(offers_of(parse_cluster((cluster = login->ask(question)).cluster), job.on).size(), "kind") +
                  " of node, by partition";
         }},
        {"request",
         [&] {
           const Booking booking = book(job, cluster);
           question.trial = booking.order.arguments;
           return booking.description;
         }},
        {"queue", [&] { return replace_all(login->ask(question).cluster, "sbatch: ", ""); }},
        {"image", [&] {
           question = {.wants_runtimes = !is_one_of(job.image, {"", "none"}), .kind_of_node = question.kind_of_node};
           return question.wants_runtimes ? join(login->ask(question).runtimes.value_or(Words()), " ") + " will run it"
                                          : "no container";
         }}};
    return run_checks_in_turn(steps, job.on);
  }

  [[nodiscard]] std::vector<Offer> offers(const OfferQuery& query, const Home& /*home*/,
                                          const CancelCheck& cancel_check) const override {
    if (query.cluster.empty()) return {};
    const Job job{.on = query.cluster, .remote_dir = query.remote_dir};
    return offers_of(parse_cluster(Inquiry(job, cancel_check).ask({.kind_of_node = ""}).cluster), job.on);
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<SlurmBackend>(); }

}  // namespace rrun::slurm
