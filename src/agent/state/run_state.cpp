#include "agent/state/run_state.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <mutex>
#include "agent/state/block.hpp"
#include "agent/state/guard.hpp"
#include "base/bell.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "wire/messages_codec.hpp"

namespace rrun::agent {

void name_keys(RunState& it, Keys& key) {
  key("terms", it.terms);
  key("terms_at", it.terms_at);
  key("client_seen_at", it.client_seen_at);
  key("cancel_requested", it.cancel_requested);
  key("uploader", it.uploader);
  key("attempt", it.attempt);
  key("role", it.role);
  key("scratch", it.scratch);
  key("has_spot_notice", it.has_spot_notice);
  key("has_notified_of_end", it.has_notified_of_end);
  key("idle_until", it.idle_until);
  key("image", it.image);
  key("job", it.job);
  key("connection", it.connection);
  key("keeper_host", it.keeper_host);
  key("keeper_pid", it.keeper_pid);
  key("store_problem", it.store_problem);
  key.unless(it.diverged_loss.empty(), "diverged_loss", it.diverged_loss);
  key("revision", it.revision);
  key("collector", it.collector);
  key("collector_seen_at", it.collector_seen_at);
  key("is_collected", it.is_collected);
  key.unless(it.data.empty(), "data", it.data);
}

bool takes_terms(const RunState& state, const wire::Hello& hello) {
  // More time comes too late for a job that is being stopped, and would hide which limit has stopped it.
  const bool is_too_late = state.job.phase == wire::Phase::kRunning && !state.terms.is_queued && hello.terms &&
                           hello.terms->max_time > state.terms.max_time &&
                           now() >= state.job.started_at + state.terms.max_time;
  return !hello.keeps_terms && hello.revision >= state.revision && !is_too_late;
}

void take_terms(RunState& state, const wire::Hello& hello) {
  state.terms = hello.terms.value();
  state.terms_at = now();
  state.revision = hello.revision;
}

void note_attempt(RunState& state, const wire::Hello& hello) {
  if (hello.attempt > state.attempt && state.job.phase == wire::Phase::kEnded) {
    state.job = {};
    state.cancel_requested = false;  // which is how a dev machine is parked by hand
  }
  if (state.job.phase == wire::Phase::kWaiting) state.attempt = hello.attempt;
}

void give_charge(RunState& state, const wire::CollectorWish& wish, Instant now) {
  constexpr Seconds kLongestSilence = 30s;
  const bool is_free = state.collector.empty() || now > state.collector_seen_at + kLongestSilence ||
                       (wish.insists && state.job.phase != wire::Phase::kEnded);
  if (wish.has_woken && is_free) state.is_collected = false;
  if (wish.computer.empty() || (state.collector != wish.computer && (state.is_collected || !is_free))) return;
  state.collector = wish.computer;
  state.collector_seen_at = now;
  state.is_collected = state.is_collected || wish.is_done;
}

namespace {

// Keeps the threads of one process apart, where the file system has no locks.
std::mutex updating;

// It is read far more often than it changes.
RunState decode(const std::string& stored) {
  thread_local std::pair<std::string, RunState> last;
  if (stored != last.first) last = {stored, stored.empty() ? RunState{} : from_cbor<RunState>(stored)};
  return last.second;
}

}  // namespace

RunState RunStateFile::read() const {
  return decode(block::read(file_lock::open_locked(path_, O_RDWR | O_CREAT, LOCK_SH)));
}

std::optional<RunState> RunStateFile::read_if_any() const {
  const Fd file = try_open_file(path_, O_RDONLY);
  if (!file) return std::nullopt;
  ::flock(file.get(), LOCK_SH);
  return decode(block::read(file));
}

RunState RunStateFile::update(const std::function<void(RunState&)>& change) {
  const std::scoped_lock turn(updating);
  const Fd file = file_lock::open_locked(path_, O_RDWR | O_CREAT, LOCK_EX);
  const std::string stored = block::read(file);
  RunState state = decode(stored);
  const wire::Phase phase_before = state.job.phase;
  const bool was_cancelled = state.cancel_requested;
  change(state);

  if (state.terms.guarded) move_guard_to(power_off_time(state, now()));
  block::write(file, to_cbor_over(stored, state), path_);
  if (state.job.phase != phase_before) ::fsync(file.get());
  if (state.job.phase != phase_before || state.cancel_requested != was_cancelled) ring_bells(path_.parent_path());
  return state;
}

void leave_warning(const RunFolder& folder, const std::string& text) {
  [[maybe_unused]] const auto written =
      ::write(try_open_file(folder.warnings(), O_WRONLY | O_APPEND).get(), text.c_str(), text.size() + 1);
}

// In place and of one width, so that a full disk does not matter.
void exit_status::write(const RunFolder& folder, int status) {
  write_all(open_file(folder.exit_status(), O_WRONLY | O_CREAT).get(), fmt::format("{:4}", status), "the job's status");
}

int exit_status::read(const RunFolder& folder) {
  return static_cast<int>(parse_number(trim(read_if_any(folder.exit_status(), kKiB))).value_or(kNotEntered));
}

}  // namespace rrun::agent
