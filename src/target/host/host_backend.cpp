#include "target/host/host_backend.hpp"

#include "base/files.hpp"
#include "job/values.hpp"
#include "preflight/preflight.hpp"
#include "target/shared_options.hpp"
#include "transport/agent_link.hpp"

namespace rrun {
namespace {

class Host : public Machine {
 public:
  Host(const HostBackend& backend, MachineRecord machine, const Home& home)
      : backend_(backend),
        machine_(std::move(machine)),
        folder_(machine_.keep.reuse_key.empty() ? fs::path() : home.machine(machine_.shared_id())) {}

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience /*patience*/) const override {
    return backend_.reach(machine_.target, machine_.remote_dir, folder_);
  }

  [[nodiscard]] std::string advice_if_silent() const override {
    return "Check that ssh reaches it without asking anything: its host key must be known, and your key in an agent "
           "or in ~/.ssh/config.";
  }

  void clean_up() override {
    transport(Patience::kShort)->close_kept_connection();
    if (!folder_.empty()) remove_tree(folder_);
  }

 private:
  const HostBackend& backend_;
  MachineRecord machine_;
  fs::path folder_;  // of one that may be kept
};

std::vector<Check> examine_host(const Job& job, const Transport& transport, const CancelCheck& cancel_check) try {
  const bool wants_container = !job.image.empty() && job.image != "none";
  wire::Survey request = survey_for(job, variables_in(job.env));
  request.wants_runtimes = wants_container;
  const auto [host, disk_free] = AgentLink(transport, cancel_check).survey(request);

  std::vector<Check> checks = preflight(job, {}, host, disk_free, 0).checks;
  if (wants_container && !host.runtimes)
    checks.push_back(
        {"docker", "Docker is missing or does not answer", false, "Install and start it, or use --image none."});
  return checks;
} catch (const Error& error) {
  return {{"connection", error.what(), false,
           error.cure().empty() ? "Check that ssh reaches it without asking anything." : error.cure()}};
}

}  // namespace

std::vector<Option> HostBackend::options() const { return {remote_dir_option()}; }

Proposal HostBackend::plan(const Job& job, MachineRecord machine, const Planning& planning) const {
  machine.remote_dir = remote_dir_of(job, planning.home);
  planning.find_kept({});
  return {std::move(machine)};
}

std::unique_ptr<Machine> HostBackend::open(const MachineContext& context, const MachineRecord& machine) const {
  return std::make_unique<Host>(*this, machine, context.ledger.home());
}

std::vector<Check> HostBackend::examine(const Job& job, const Home& home, const CancelCheck& cancel_check) const {
  std::vector<Check> checks;
  for (const std::string& host : split(job.on, ',')) {
    for (const Check& check : examine_host(job, *reach(host, remote_dir_of(job, home), {}), cancel_check))
      checks.emplace_back(check).place = host;
  }
  return checks;
}

}  // namespace rrun
