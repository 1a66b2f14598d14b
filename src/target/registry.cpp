#include "target/registry.hpp"

#include "transport/through_controller.hpp"

#include <algorithm>

namespace rrun {
namespace {

Backends registered;

// A sweep's instance is to a trial as a host of the user's: the holder pays for it and ends it.
class GuestMachine : public Machine {
 public:
  GuestMachine(Ledger& ledger, std::string holder_id) : ledger_(ledger), holder_id_(std::move(holder_id)) {}

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience patience) const override {
    return held()->transport(patience);
  }
  [[nodiscard]] std::string advice_if_silent() const override { return held()->advice_if_silent(); }

 private:
  // Anew each time, as the holder may have got another.
  [[nodiscard]] std::unique_ptr<Machine> held() const { return open_machine({ledger_, holder_id_}); }

  Ledger& ledger_;
  std::string holder_id_;
};

}  // namespace

void use_backends(Backends backends) { registered = std::move(backends); }

const Backends& all_backends() { return registered; }

const Backend& backend_for(std::string_view target) {
  for (const auto& backend : all_backends()) {
    if (backend->recognises(target)) return *backend;
  }
  throw not_a_target(target);
}

Error not_a_target(std::string_view target) {
  Words advice;
  Words spellings;
  for (const auto& backend : all_backends()) {
    if (std::string guess = backend->advice_for(target); !guess.empty()) advice.push_back(guess);
    spellings.emplace_back(backend->traits().spelling);
  }
  std::stable_partition(advice.begin(), advice.end(),
                        [](const std::string& line) { return line.starts_with("Did you mean"); });
  advice.push_back(fmt::format("A target is {}.", join(spellings, ", ")));
  return Error(fmt::format("{} is not a target", in_quotes(target)), join(advice, "\n"));
}

std::string list_acquiring(std::string_view Traits::*word) {
  Words words;
  for (const auto& backend : all_backends()) {
    if (backend->traits().is_acquired) words.emplace_back(backend->traits().*word);
  }
  return join(words, " or ");
}

std::string target_of_node(const Job& job, int node) {
  return traits_of(job).counts_nodes() ? job.on : split(job.on, ',').at(static_cast<std::size_t>(node));
}

const Backend* backend_for_controller(std::string_view controller) {
  for (const auto& backend : all_backends()) {
    if (!controller.empty() && backend->traits().controller_name == controller) return backend.get();
  }
  return nullptr;
}

std::string checked_controller(const std::string& text) {
  if (text == "none") return {};
  if (backend_for_controller(text) != nullptr) return text;
  for (const auto& backend : all_backends()) {
    const Traits& traits = backend->traits();
    if (!traits.counts_nodes() && !traits.is_this_computer && backend->recognises(text) && !contains(text, ","))
      return backend->checked_target(text);
  }
  throw Error(fmt::format("{} is not a controller", in_quotes(text)),
              fmt::format("Give {}, one ssh://HOST, or none.", list_acquiring(&Traits::controller_name)));
}

std::string resolved_store(const std::string& store, const CloudOptions& cloud, const CancelCheck& cancel_check) {
  for (const auto& backend : all_backends()) {
    if (std::string own = store == kOwnStore ? backend->own_store(cloud, cancel_check) : ""; !own.empty()) return own;
  }
  return store;
}

std::unique_ptr<Machine> open_machine(const MachineContext& context) {
  const RunRecord run = context.ledger.run(context.run_id);
  if (run.is_guest()) return std::make_unique<GuestMachine>(context.ledger, run.holder.id);
  const MachineRecord machine = context.ledger.machine(run.machine_id);
  return backend_for(machine.target).open(context, machine);
}

std::unique_ptr<Transport> transport_to(Ledger& ledger, const MachineRecord& machine) {
  return backend_for(machine.target).open({ledger, machine.run_id}, machine)->transport(Patience::kLong);
}

std::unique_ptr<Transport> transport_to(Ledger& ledger, const RunRecord& run) {
  const MachineRecord machine = ledger.machine(run.is_guest() ? run.holder.id : run.machine_id);
  const bool is_reached_directly =
      !run.controller.is_there ||
      (traits_of(run.job).is_container && traits_of(ledger.run(run.controller.id).job).is_container);
  if (is_reached_directly)
    return backend_for(machine.target).open({ledger, machine.run_id}, machine)->transport_to_job();
  const MachineRecord controller = ledger.machine(run.controller.id);
  if (!traits_of(run.job).is_acquired && machine.target == controller.target) return transport_to(ledger, machine);
  return std::make_unique<ThroughController>(transport_to(ledger, controller), controller.id, run.id,
                                             machine.remote_dir.empty() ? kDefaultRemoteDir : machine.remote_dir);
}

}  // namespace rrun
