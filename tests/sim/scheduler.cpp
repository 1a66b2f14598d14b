#include "scheduler.hpp"

#include <cxxabi.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <utility>

namespace rrun::sim {
namespace {

constexpr Seconds kLongestExactSleep = 2ms;
constexpr Seconds kLeastOversleep = 3s;
constexpr Seconds kMostOversleep = 100s;
constexpr Seconds kLongestWork = 12h;

struct Killed {};

}  // namespace

// The exceptions that a thread is handling, as the Itanium ABI lays them out. Each process needs its own.
struct Handlers {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

using Stack = std::array<char, 1 << 20>;
namespace {

std::vector<std::unique_ptr<Stack>> spare_stacks;
ucontext_t scheduler_context;

}  // namespace

struct Scheduler::Process {
  Place* place;
  std::string name;
  std::function<void()> body;
  Instant slept_at;
  Instant due;
  Instant latest;
  bool is_killed = false;
  bool has_ended = false;
  Handlers handlers;
  std::unique_ptr<Stack> stack;
  ucontext_t context{};
};

Scheduler::Scheduler(std::uint64_t seed) : random_(std::mt19937_64(seed)()) { runtime = this; }

Scheduler::~Scheduler() { runtime = &system_runtime; }

Instant Scheduler::now() {
  end_if_killed();
  return now_;
}

void Scheduler::end_if_killed() const {
  if (is_running_one_killed() && std::uncaught_exceptions() == 0) throw Killed();
}

void Scheduler::sleep(Seconds span) {
  end_if_killed();
  Process& process = *running_;
  process.slept_at = now_;
  process.latest = process.due = now_ + std::max<Seconds>(span, 1ms);
  if (span > kLongestExactSleep) {
    const Seconds oversleep = std::clamp<Seconds>(4 * (now_ - last_change_), kLeastOversleep, kMostOversleep);
    process.latest = std::max(process.due, now_ + between(oversleep / 2, oversleep));
  }
  ::swapcontext(&process.context, &scheduler_context);
  end_if_killed();
}

void Scheduler::note_change() {
  last_change_ = now_;
  for (const Handle& process : processes_)
    process->latest = std::clamp(now_ + between(100ms, 1s), process->due, std::max(process->due, process->latest));
}

Scheduler::Handle Scheduler::start(Place& place, std::string name, std::function<void()> body) {
  const Handle& process = processes_.emplace_back(
      std::make_shared<Process>(Process{&place, std::move(name), std::move(body), now_, now_, now_}));
  if (spare_stacks.empty()) spare_stacks.push_back(std::make_unique_for_overwrite<Stack>());
  process->stack = std::move(spare_stacks.back());
  spare_stacks.pop_back();
  ::getcontext(&process->context);
  process->context.uc_stack = {.ss_sp = process->stack->data(), .ss_size = process->stack->size()};
  process->context.uc_link = &scheduler_context;
  ::makecontext(&process->context, enter, 0);
  return process;
}

void Scheduler::enter() {
  auto& self = dynamic_cast<Scheduler&>(*runtime);
  Process& process = *self.running_;
  try {
    if (!process.is_killed) process.body();
  } catch (const Killed&) {
    // As wished.
  } catch (...) {
    if (!self.failure_) self.failure_ = std::current_exception();
  }
  process.body = {};
  process.has_ended = true;
}

bool Scheduler::has_ended(const Handle& process) { return process->has_ended; }
std::string_view Scheduler::running_name() const { return running_ != nullptr ? std::string_view(running_->name) : ""; }
bool Scheduler::is_running_one_killed() const { return running_ != nullptr && running_->is_killed; }

void Scheduler::kill(Process& process) const {
  process.is_killed = true;
  process.latest = process.due = now_;
}

void Scheduler::kill(const Place& place, std::string_view name) {
  for (const Handle& process : processes_) {
    if (process->place == &place && process->name == name) kill(*process);
  }
}

void Scheduler::kill_running() { kill(*running_); }

void Scheduler::kill_all(const Place* place) {
  for (const Handle& process : processes_) {
    if (place == nullptr || process->place == place) kill(*process);
  }
}

void Scheduler::switch_to(Process& process) {
  auto* handlers = reinterpret_cast<Handlers*>(abi::__cxa_get_globals());
  running_ = &process;
  std::swap(*handlers, process.handlers);
  ::swapcontext(&scheduler_context, &process.context);
  std::swap(*handlers, process.handlers);
  running_ = nullptr;
  if (!process.has_ended) return;
  spare_stacks.push_back(std::move(process.stack));
  std::erase_if(processes_, [&](const Handle& each) { return each.get() == &process; });
  note_change();
}

// Oversleeping must not cost a process a deadline outside, so it gets one look just before.
Instant Scheduler::turn_of(const Process& process, Instant next_event) const {
  const Instant last_look = next_event - 1s;
  const Instant turn =
      process.slept_at < last_look ? std::max(process.due, std::min(process.latest, last_look)) : process.latest;
  return std::max({turn, process.place->suspended_until, now_});
}

void Scheduler::run_for(Seconds span, Outside& outside) {
  const Instant began = now_;
  while (!processes_.empty() || now_ < began + span) {
    if (!failure_ && now_ > std::max(began + span, last_waking_) + kLongestWork)
      failure_ = std::make_exception_ptr(Broken{processes_.front()->name + " never ends"});
    if (failure_) kill_all();
    const Instant event = outside.next_event();
    const auto next =
        std::ranges::min_element(processes_, {}, [&](const Handle& each) { return turn_of(*each, event); });
    const Instant turn = next == processes_.end() ? began + span : turn_of(**next, event);
    now_ = std::max(now_, std::min(event, turn));
    if (event <= turn) {
      outside.catch_up();
      note_change();
    } else if (next != processes_.end()) {
      outside.switch_to((*next)->place);
      switch_to(*Handle(*next));
      outside.switch_to(nullptr);
    }
  }
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace rrun::sim
