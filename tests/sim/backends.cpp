#include "backends.hpp"

#include <algorithm>

#include "agent.hpp"
#include "base/files.hpp"

namespace rrun::sim {
namespace {

using enum Charge::Kind;
using enum Instance::State;

constexpr double kCheapHourlyUsd = 0.02;
constexpr double kControllerHourlyUsd = 0.05;
constexpr const char* kSmall = "cloud:small";
constexpr Seconds kTimeToStop = 10s;
constexpr Seconds kCloudsMemory = 1h;  // of an instance that has ended

std::string state_of(const Instance& instance) {
  return instance.state == kOn ? "running" : instance.state == kStopped ? "stopped" : "terminated";
}

// What a backend for a cloud has to do: write each wish down before the call, and keep the bill.
class CloudMachine : public Machine {
 public:
  CloudMachine(MachineContext context, MachineRecord record)
      : context_(std::move(context)), record_(std::move(record)) {}

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience /*patience*/) const override {
    return transport_to_instance(world_, known_.id);
  }
  [[nodiscard]] std::string advice_if_silent() const override { return {}; }

  std::string acquire() override {
    const RunRecord run = context_.ledger.run(context_.run_id);
    if (known_.attempt < run.attempt.number) start_over();
    if (!known_.launch_asked_at) {
      const Seconds lifetime = budget_of(run, record_).power_off_by;
      known_.launch_asked_at = record_.budget_from = now();
      record_.bill.power_off_by = now() + lifetime;
    }
    save();
    if (known_.id.empty()) launch(run.job.boot_timeout);
    if (observe() == Presence::kGone && !known_.started_for_collection && !record_.plan.spot)
      throw Error("the instance did not start");
    return known_.id;
  }

  void start_over() override {
    release();
    known_ = {.attempt = context_.ledger.run(context_.run_id).attempt.number};
    record_.begin_budget();
    save();
  }

  void release() override {
    if (known_.id.empty() && known_.launch_asked_at) {
      call("describe", [this] {
        const auto found = std::ranges::find(world_.instances, token(), &Instance::token);
        if (found != world_.instances.end()) note_launch(*found);
      });
    }
    if (!known_.id.empty() && !known_.is_ended()) end_compute("terminate", true);
  }

  Presence observe() override {
    if (!known_.id.empty()) call("describe", [this] { note(instance()); });
    return known_.is_ended() ? Presence::kGone : known_.is_parked() ? Presence::kParked : Presence::kUp;
  }

  // The address stands in for what the cloud has said of the end.
  bool was_taken_away() override {
    return known_.address == "taken" || (is_forgotten() && record_.plan.spot) ||
           (!known_.id.empty() && instance().was_evicted);
  }
  Absence explain_stop() override {
    return instance().was_evicted ? Absence{Outcome::kLost, {"pod was evicted", "Retry."}} : Absence();
  }
  bool is_forgotten() override { return known_.is_ended() && known_.address.empty(); }

  Absence explain_absence() override {
    if (known_.id.empty()) return {};
    if (is_forgotten() && instance().is_cleaned_up) return {Outcome::kUnknown, {"forgotten"}};
    return instance().note.empty() ? Absence() : Absence{Outcome::kElsewhere, {instance().note}};
  }

  void leave_note(const std::string& text) override {
    call("tag", [&] { instance().note = text; });
  }

  void clean_up() override {
    if (!known_.id.empty()) instance().is_cleaned_up = true;
  }

  void amend_bill(const std::function<void(Bill&)>& change) override {
    change(record_.bill);
    save();
  }

  void park_on_power_off(bool parks) override {
    call("modify", [&] {
      instance().parks = parks && !record_.plan.spot;
      if (parks) instance().tags = tags();
    });
  }

  void park() override {
    if (observe() == Presence::kUp) end_compute("stop", record_.plan.spot);
  }

  void wake(Purpose purpose) override {
    if (observe() != Presence::kParked) return;
    pause(*instance().off_since + kTimeToStop - now());
    const RunRecord run = context_.ledger.run(context_.run_id);
    const double price = purpose != Purpose::kWork && record_.target == kCloud ? kCheapHourlyUsd : own_price();
    const Seconds longest = time_allowed(run, record_, purpose, "large", price);
    known_.started_for_collection = purpose != Purpose::kWork;
    if (purpose == Purpose::kWork) record_.begin_budget();
    record_.bill.power_off_by = now() + longest;
    save();
    call("start", [&] {
      Instance& parked = instance();
      if (parked.state != kStopped) return;
      // One command is good for one boot timeout, or else for the first start after it.
      const bool was_asked_for =
          world_.last_command_at > parked.on_since || now() < world_.last_command_at + run.job.boot_timeout;
      const bool changes_type = std::exchange(has_stopped_it_, false) && purpose == Purpose::kWork;
      if (run.kind == RunKind::kDev && !was_asked_for && !changes_type && !run.requests.fetch.is_pending() &&
          !path_exists(context_.ledger.home().run(run.id).cancel_request()))
        throw Broken{"a parked dev machine was started unasked"};
      parked.is_outside_cap = price < kHourlyUsd || (was_asked_for && purpose != Purpose::kWork);
      parked.boot(now(), std::min(now() + run.job.boot_timeout, record_.bill.power_off_by), price);
    });
    observe();
  }

 private:
  Instance& instance() { return *world_.find_instance(known_.id); }
  [[nodiscard]] double own_price() const { return record_.plan.compute_hourly_usd.value(); }

  [[nodiscard]] FoundMachine tags() const {
    const RunRecord run = context_.ledger.run(context_.run_id);
    FoundMachine tags{.lead_id = run.visible_id(),
                      .node = run.node.number,
                      .name = run.job.name,
                      .shared_id = record_.shared_id(),
                      .kind = run.kind};
    tags.admits_others = true;
    if (world_.here->job != nullptr) tags.controller_id = world_.here->job->id;
    if (run.series_id.empty()) return tags;
    const RunRecord whole = context_.ledger.run(run.series_id);
    tags.whole = {.id = whole.id,
                  .kind = whole.kind,
                  .job = {.on = whole.job.on, .name = whole.job.name},
                  .machine_id = whole.id};
    return tags;
  }

  [[nodiscard]] std::string token() const {
    return fmt::format("{} {}", record_.id, known_.launch_asked_at->time_since_epoch().count());
  }

  // Like the real client, it tries again for a while.
  void call(std::string_view name, const std::function<void()>& effect) {
    const MachineRecord before = record_;
    for (const Instant give_up_at = now() + context_.patience;; pause(10s, context_.cancel_check)) {
      try {
        world_.call_cloud(name, context_.cancel_check, effect);
        break;
      } catch (const Error& error) {
        record_ = before;  // nothing was heard
        if (error.kind() == Error::Kind::kCredentials || now() >= give_up_at) throw;
      }
    }
    if (!is_saved_ || known_.id != before.instance.id || known_.state != before.instance.state ||
        record_.bill.charges.size() != before.bill.charges.size())
      save();
  }

  void save() {
    is_saved_ = false;
    context_.ledger.update_machine(record_.id, [this](MachineRecord& stored) {
      if (!stored.keep.successor_id.empty()) return;
      stored.instance = known_;
      stored.bill = record_.bill;
      stored.budget_from = record_.budget_from;
      stored.spent_before = record_.spent_before;
    });
    is_saved_ = true;
  }

  void launch(Seconds boot_timeout) {
    call("launch", [&] {
      if (std::ranges::count(world_.instances, token(), &Instance::token) == 0) {
        world_.before_new_instance();
        world_.instances.push_back({fmt::format("i-{}", world_.instances.size()), token(), record_.plan.spot});
        world_.instances.back().boot(now(), std::min(now() + boot_timeout, record_.bill.power_off_by), own_price());
        world_.instances.back().tags = tags();
        world_.instances.back().plan = record_.plan;
      }
      note_launch(*std::ranges::find(world_.instances, token(), &Instance::token));
    });
  }

  void note_launch(const Instance& launched) {
    known_.id = launched.id;
    known_.state = "running";
    record_.bill.open(kCompute, own_price(), launched.on_since);
  }

  void note(const Instance& seen) {
    const std::string state = state_of(seen);
    const bool is_remembered = seen.state != kEnded || now() < seen.ended_at + kCloudsMemory;
    const bool ran_unseen = is_remembered && record_.bill.lacks_start_at(seen.on_since);
    if (std::exchange(known_.state, state) == state && !ran_unseen) return;
    if (seen.state == kOn || ran_unseen) record_.bill.open(kCompute, seen.hourly_usd, seen.on_since);
    if (seen.state == kOn) return;
    record_.bill.find_off(is_remembered ? seen.off_since : std::nullopt, seen.state == kEnded);
    if (seen.state == kEnded && is_remembered) known_.address = seen.was_taken ? "taken" : "ended";
  }

  void end_compute(std::string_view name, bool ends) {
    call(name, [&] {
      note(instance());
      has_stopped_it_ = instance().state == kOn;
      instance().power_off(now(), ends);
      note(instance());
    });
  }

  World& world_ = World::current();
  MachineContext context_;
  MachineRecord record_;
  MachineState& known_ = record_.instance;
  bool is_saved_ = true;
  bool has_stopped_it_ = false;
};

FoundMachine as_found(const Instance& instance) {
  FoundMachine found = instance.tags;
  found.instance = {.id = instance.id, .state = state_of(instance), .launch_asked_at = instance.on_since};
  Records records{{.id = found.lead_id,
                   .kind = found.kind,
                   .job = {.on = instance.plan.type, .name = found.name, .nodes = instance.plan.nodes},
                   .machine_id = found.lead_id}};
  auto& [run, machine] = records;
  run.job.cloud.spot = instance.is_spot;
  run.life = {.stage = Stage::kStarting, .parked = found.instance.is_parked(), .created_at = instance.on_since};
  if (found.node > 0) run = further_node(run, found.node);
  machine = {{.id = run.id, .run_id = run.id, .target = instance.plan.type, .budget_from = instance.on_since},
             instance.plan,
             found.instance};
  machine.bill.open(kCompute, instance.hourly_usd, instance.on_since);
  if (run.life.parked) machine.bill.close_unseen(now());
  found.reconstruct = [records](const CancelCheck&) { return records; };
  return found;
}

class HostMachine : public Machine {
 public:
  [[nodiscard]] std::unique_ptr<Transport> transport(Patience /*patience*/) const override {
    return transport_to_instance(World::current(), World::kHost);
  }
  [[nodiscard]] std::string advice_if_silent() const override { return {}; }
};

class SimulatedBackend : public Backend {
 public:
  explicit SimulatedBackend(const Traits& traits) : traits_(traits) {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }
  [[nodiscard]] bool recognises(std::string_view target) const override {
    return target.starts_with(kCloud) == traits_.is_acquired && (target == World::kCluster) == traits_.is_queued &&
           (target == World::kPods) == traits_.is_container;
  }

  [[nodiscard]] Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const override {
    planning.find_kept({});
    if (!traits_.is_acquired) return {machine};
    machine.plan = {.type = job.on,
                    .vendor = "none",
                    .nodes = job.nodes,
                    .spot = job.cloud.spot,
                    .has_public_address = false,
                    .compute_hourly_usd = traits_.is_container ? 0
                                          : job.on == kSmall   ? kControllerHourlyUsd
                                                               : kHourlyUsd};
    return {machine, {machine.plan}};
  }

  [[nodiscard]] std::unique_ptr<Machine> open(const MachineContext& context,
                                              const MachineRecord& machine) const override {
    if (traits_.is_acquired) return std::make_unique<CloudMachine>(context, machine);
    return std::make_unique<HostMachine>();
  }

  void choose_controller(Job& controller, const Job& /*work*/) const override { controller.on = kSmall; }

  [[nodiscard]] Discovery discover(const SearchScope& /*scope*/, const CancelCheck& cancel_check) const override try {
    World& world = World::current();
    Discovery found;
    if (!traits_.bills) return found;  // pods are found with the instances
    world.call_cloud("describe", cancel_check, [&] {
      for (const Instance& instance : world.instances) {
        if (instance.id != World::kHost && instance.state != kEnded) found.machines.push_back(as_found(instance));
      }
    });
    return found;
  } catch (const Error& error) {
    return {.problems = {{error.what()}}};
  }

  [[nodiscard]] std::vector<Check> examine(const Job& /*job*/, const Home& /*home*/,
                                           const CancelCheck& /*cancel_check*/) const override {
    return {};
  }

 private:
  Traits traits_;
};

}  // namespace

Backends simulated_backends() {
  Backends backends;
  backends.push_back(std::make_unique<SimulatedBackend>(Traits{.name = kCloud,
                                                               .machine_id_prefix = "i-",
                                                               .controller_name = kCloud,
                                                               .is_acquired = true,
                                                               .bills = true,
                                                               .can_park = true}));
  backends.push_back(std::make_unique<SimulatedBackend>(Traits{.name = World::kHost}));
  backends.push_back(std::make_unique<SimulatedBackend>(Traits{
      .name = World::kPods, .machine_id_prefix = "i-", .is_acquired = true, .is_container = true, .can_park = true}));
  backends.push_back(std::make_unique<SimulatedBackend>(Traits{.name = World::kCluster, .is_queued = true}));
  return backends;
}

}  // namespace rrun::sim
