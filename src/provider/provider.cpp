#include "provider/provider.hpp"

#include "job/target.hpp"
#include "provider/ec2_provider.hpp"

namespace rrun {
namespace {

// `local` and `ssh`.
class HostProvider : public Provider {
 public:
  explicit HostProvider(Transport transport) : transport_(std::move(transport)) {}
  [[nodiscard]] Transport transport(int /*attempt*/) const override { return transport_; }

 private:
  Transport transport_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context) {
  const MachineRecord machine = context.ledger.machine(context.ledger.run(context.run_id).machine_id);
  const Target target = parse_target(machine.target);
  switch (target.kind) {
    case Target::Kind::kLocal: return std::make_unique<HostProvider>(local_transport(machine.remote_dir));
    case Target::Kind::kSsh: return std::make_unique<HostProvider>(ssh_transport(target, machine.remote_dir));
    case Target::Kind::kEc2: break;
  }
  return std::make_unique<Ec2Provider>(context, machine);
}

}  // namespace rrun
