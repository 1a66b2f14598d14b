#include "world.hpp"

#include <sqlite3.h>
#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include "base/files.hpp"
#include "series/series_supervisor.hpp"

namespace rrun::sim {
namespace {

World* current_world = nullptr;

int hook_commits(sqlite3* connection, const char** /*error*/, const sqlite3_api_routines* /*routines*/) {
  sqlite3_commit_hook(
      connection, [](void*) { return current_world->may_commit() ? 0 : 1; }, nullptr);
  return SQLITE_OK;
}

// The ledger is the real one, in memory, and asks the world before each commit.
void prepare_sqlite() {
  sqlite3_vfs_register(sqlite3_vfs_find("memdb"), 1);
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(hook_commits));
}

}  // namespace

World::World(std::uint64_t seed, fs::path root, std::vector<Fault> faults, bool traces)
    : scheduler(seed), folder(std::move(root)), traces_(traces) {
  current_world = this;
  supervisor_runner = this;
  prepare_sqlite();
  here = &add_computer("laptop", {folder / "home"});
  fs::current_path(folder);  // where a second computer puts results
  instances.push_back({.id = kHost});
  faults_ = std::move(faults);
}

World::~World() {
  switch_to(nullptr);
  supervisor_runner = &process_runner;
  remove_tree(folder);
}

World& World::current() { return *current_world; }

void World::trace(std::string_view text) const {
  if (!traces_) return;
  std::cout << fmt::format("{:10.3f} {:4} {:10} {:12} {}\n", (scheduler.time() - Scheduler::kBeginning).count(), steps,
                           here->name, scheduler.running_name(), text);
}

std::function<bool()> World::start(const Home& /*home*/, const std::string& run_id, Fd lock, SupervisorMode mode,
                                   const std::optional<Payload>& payload) {
  now();  // where a killed process ends
  trace("starts a supervisor for " + run_id);
  const auto process =
      scheduler.start(*here, run_id, [=, this, ledger = &*here->ledger, held = std::make_shared<Fd>(std::move(lock))] {
        try {
          supervise_any(*ledger, run_id, mode, payload);
          trace("ends. " + ledger->run(run_id).health.stall_reason.message);
        } catch (const Error& error) {
          trace(fmt::format("fails: {}", error.what()));
        }
      });
  return [process] { return Scheduler::has_ended(process); };
}

void World::kill(const RunFiles& files) { scheduler.kill(*here, files.root.filename().native()); }

void World::step(std::string_view what, int detail) {
  ++steps;
  if (traces_) trace(fmt::format("{} {}", what, detail == 0 ? "" : std::to_string(detail)));
  for (const Fault& fault : faults_) {
    if (fault.step != steps) continue;
    if (fault.after_step == 0s) strike(fault);
    if (fault.after_step > 0s) delayed_.emplace(scheduler.time() + fault.after_step, fault);
  }
}

bool World::may_commit() {
  if (is_making_a_ledger_) return true;
  if (scheduler.is_running_one_killed()) return false;
  step("before a commit");
  if (scheduler.is_running_one_killed() || is_disk_full_) return false;
  step("after a commit");
  scheduler.note_change();
  return true;
}

void World::call_cloud(std::string_view name, const CancelCheck& cancel_check, const std::function<void()>& effect) {
  const bool is_look = name == "describe";
  if (!is_look) step(name);
  pause(1ms, cancel_check);
  if (is_offline()) throw Error("the cloud cannot be reached", "", Error::Kind::kOffline);
  if (now() < here->expired_until) throw Error("the login has expired", "Log in again.", Error::Kind::kCredentials);
  effect();
  if (!is_look) step("the cloud's reply");
  if (!is_look) scheduler.note_change();
  pause(1ms);
  if (loses_reply()) throw Error("the cloud's reply was lost", "", Error::Kind::kPassing);
}

Instance* World::find_instance(const std::string& id) {
  const auto found = std::ranges::find(instances, id, &Instance::id);
  return found == instances.end() ? nullptr : &*found;
}

Computer& World::add_computer(const std::string& name, const Home& home) {
  Computer& computer = computers.emplace_back();
  computer.name = name;
  is_making_a_ledger_ = true;
  act_as(computer, [&] { computer.ledger.emplace(home); });
  is_making_a_ledger_ = false;
  return computer;
}

void World::act_as(Computer& computer, const std::function<void()>& action) {
  const std::unique_ptr<Computer, std::function<void(Computer*)>> back(here,
                                                                       [this](Computer* before) { switch_to(before); });
  switch_to(&computer);
  action();
}

// With a limit of nothing, every write to a file really fails.
void World::switch_to(Place* place) {
  here = place == nullptr ? &computers.front() : static_cast<Computer*>(place);
  const bool is_full = place != nullptr && scheduler.time() < here->disk_full_until;
  if (std::exchange(is_disk_full_, is_full) == is_full) return;
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{is_full ? 0 : RLIM_INFINITY, RLIM_INFINITY};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

// Spot gives two minutes' notice, as does a pod unless its node fails. Any other instance just fails.
void World::reclaim() {
  const Instance& cluster = instances.front();
  const auto running = those_of(cluster.all_runs, [](const auto& run) { return run->queue && run->is_running(); });
  if (!running.empty()) return cluster.preempt(*running[scheduler.random() % running.size()], scheduler.time());
  std::vector<Instance*> candidates;
  for (Instance& each : instances) {
    if (each.id != kHost && each.state == Instance::State::kOn && !is_finite(each.taken_at))
      candidates.push_back(&each);
  }
  if (candidates.empty()) return;
  Instance& instance = *candidates[scheduler.random() % candidates.size()];
  instance.was_evicted = instance.is_pod();
  instance.has_notice = instance.is_spot || (instance.is_pod() && scheduler.random() % 2 == 0);
  instance.taken_at = scheduler.time() + (instance.has_notice ? 2min : 0min);
  for (const auto& run : instance.all_runs) {
    if (instance.has_notice) Instance::stop_job(*run, wire::Ending::kReclaimed, scheduler.time());
  }
}

void World::strike(const Fault& fault) {
  using enum Fault::Kind;
  Computer& hit = fault.kind == kSleep && here->job != nullptr ? computers.front() : *here;
  trace(fmt::format("FAULT: {}", Fault::kNames.at(static_cast<std::size_t>(fault.kind))));
  struck.insert(fault.kind);
  const bool is_relieved = std::ranges::any_of(computers, [](const Computer& each) { return each.job != nullptr; });
  const bool is_of_a_computer = fault.kind != kReclaim && fault.kind < kCancel;
  if (!is_relieved || !is_of_a_computer || hit.job != nullptr) struck_the_work.insert(fault.kind);
  const Instant until = scheduler.time() + fault.lasts;
  switch (fault.kind) {
    case kKill: return scheduler.running_name().empty() ? scheduler.kill_all(&hit) : scheduler.kill_running();
    case kPowerCut: return scheduler.kill_all(&hit);
    case kLostReply: loses_reply_ = true; return;
    case kReclaim: return reclaim();
    case kExpiredLogin: hit.expired_until = until; return;
    case kOffline: hit.offline_until = until; break;
    case kFullDisk: hit.disk_full_until = until; return switch_to(scheduler.running_name().empty() ? nullptr : here);
    case kSleep: scheduler.suspend(hit, scheduler.time() + 24h); break;
    case kCancel:
    case kGc:
    case kExtend:
    case kVisit: return interfere(fault.kind);
  }
  ++hit.outages;
}

Instant World::next_event() const {
  Instant next = delayed_.empty() ? kNever : delayed_.begin()->first;
  for (const Instance& instance : instances) next = std::min(next, instance.next_event());
  return next;
}

void World::stop_nodes_of_failed_groups() {
  std::set<std::string> failed;
  for (const bool stops : {false, true}) {
    for (const Instance& instance : instances) {
      for (const auto& run : instance.all_runs) {
        if (run->group.empty()) continue;
        if (run->state.job.phase == wire::Phase::kEnded && !run->state.job.has_succeeded()) failed.insert(run->group);
        if (stops && failed.contains(run->group)) Instance::stop_job(*run, wire::Ending::kOtherNode, scheduler.time());
      }
    }
  }
}

void World::catch_up() {
  const Instant time = scheduler.time();
  while (!delayed_.empty() && time >= delayed_.begin()->first) strike(delayed_.extract(delayed_.begin()).mapped());
  for (Instance& instance : instances) {
    const Instance::State before = instance.state;
    instance.catch_up(time);
    if (instance.state != before) trace(instance.id + (instance.was_taken ? " is taken away" : " powers off"));
  }
  stop_nodes_of_failed_groups();
}

}  // namespace rrun::sim
