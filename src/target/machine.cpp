#include "target/machine.hpp"

#include "base/files.hpp"
#include "job/target.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/ssh_keys.hpp"

namespace rrun {
namespace {

// `local` and `ssh`.
class HostProvider : public Provider {
 public:
  HostProvider(const MachineRecord& machine, const Home& home)
      : transport_(host_transport(parse_target(machine.target), machine.remote_dir)) {
    if (machine.fit.empty() || transport_.host.empty()) return;
    transport_.folder = home.machine(machine.shared_id());
    transport_.is_kept_open = true;
    make_private_folder(transport_.folder);
  }

  [[nodiscard]] Transport transport(int /*attempt*/) const override { return transport_; }

  void clean_up() override {
    transport_.close_kept_connection();
    if (transport_.is_kept_open) remove_tree(transport_.folder);
  }

 private:
  Transport transport_;
};

// For a trial on a sweep's instance, which is to it as a host of the user's: the holder pays for it and ends it.
class GuestProvider : public Provider {
 public:
  GuestProvider(Ledger& ledger, std::string holder_id) : ledger_(ledger), holder_id_(std::move(holder_id)) {}

  [[nodiscard]] Transport transport(int attempt) const override {
    return make_provider({.ledger = ledger_, .run_id = holder_id_})->transport(attempt);
  }

 private:
  Ledger& ledger_;
  std::string holder_id_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context) {
  const RunRecord run = context.ledger.run(context.run_id);
  if (run.is_guest()) return std::make_unique<GuestProvider>(context.ledger, run.holder_id);
  const MachineRecord machine = context.ledger.machine(run.machine_id);
  if (is_ec2(machine.target)) return std::make_unique<Ec2Provider>(context, machine);
  return std::make_unique<HostProvider>(machine, context.ledger.home());
}

}  // namespace rrun
