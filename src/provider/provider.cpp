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
  if (target.kind == Target::Kind::kEc2) return std::make_unique<Ec2Provider>(context, machine);
  return std::make_unique<HostProvider>(host_transport(target, machine.remote_dir));
}

}  // namespace rrun
