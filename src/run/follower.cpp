#include "run/follower.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr int kMostQuickDeaths = 5;
constexpr int kMostTakeovers = 3;

// What is safe and what to do, for a run whose supervisor could not go on.
Error stalled(const RunRecord& run, const Problem& problem) {
  const bool may_run = !run.life.parked && (run.life.stage == Stage::kStarting || run.life.stage == Stage::kRunning);
  if (!may_run) return Error(problem.message, problem.cure);
  return Error(problem.message + "\nThe job goes on, and its output and results are kept on the machine.",
               fmt::format("{} Then: rrun attach {}", problem.cure, run.id));
}

}  // namespace

Follower::Follower(Ledger& ledger, std::string run_id, Audience audience)
    : ledger_(ledger), run_id_(std::move(run_id)), files_(ledger.home().run(run_id_)), audience_(std::move(audience)) {}

void Follower::take_over(SupervisorProcess supervisor, Payload payload) {
  supervisor_.emplace(std::move(supervisor));
  payload_ = std::move(payload);
  has_seen_attempt_ = true;
}

void Follower::skip_past_events() { events_offset_ = size_or_zero(files_.events()); }

void Follower::deliver_output(std::uint64_t stdout_bytes, std::uint64_t stderr_bytes) {
  const auto deliver = [this](Stream stream, const fs::path& path, std::uint64_t& offset, std::uint64_t end) {
    const Fd file = audience_.output && offset < end ? try_open_file(path, O_RDONLY) : Fd();
    while (file && offset < end) {
      const std::string bytes = read_at(file.get(), offset, std::min(end - offset, kMiB));
      if (bytes.empty()) return;
      offset += bytes.size();
      audience_.output(stream, bytes);
    }
  };
  deliver(Stream::kStdout, files_.stdout_log(), stdout_offset_, stdout_bytes);
  deliver(Stream::kStderr, files_.stderr_log(), stderr_offset_, stderr_bytes);
}

void Follower::catch_up() {
  // Measured before the events are read, so that no output overtakes an event that came before it.
  const std::uint64_t stdout_bytes = size_or_zero(files_.stdout_log());
  const std::uint64_t stderr_bytes = size_or_zero(files_.stderr_log());
  if (const std::uint64_t size = size_or_zero(files_.events()); audience_.event && size > events_offset_) {
    std::string text = read_at(open_file(files_.events(), O_RDONLY).get(), events_offset_, size - events_offset_);
    text.resize(text.rfind('\n') + 1);
    events_offset_ += text.size();
    for (const std::string& line : split(text, '\n')) {
      const std::optional<Event> event = parse_event(line);
      if (!event) continue;
      deliver_output(event->stdout_bytes, event->stderr_bytes);
      audience_.event(*event, line);
    }
  }
  deliver_output(stdout_bytes, stderr_bytes);
}

void Follower::revive(const RunRecord& run) {
  if (has_seen_attempt_ && run.trouble) throw stalled(run, run.trouble);
  if (quick_deaths_ == kMostQuickDeaths) {
    const std::string last_words = last_lines(try_read_file(files_.supervisor_log(), kMiB).value_or(""), 3);
    throw stalled(run,
                  {"the run's supervisor keeps failing. " + last_words,
                   fmt::format("Check that the disk of {} is not full.", printable(ledger_.home().root.native()))});
  }
  if (supervisor_) supervisor_->has_ended();
  if (auto started = try_start_supervisor(ledger_.home(), run_id_, errand_, payload_)) {
    supervisor_.emplace(std::move(*started));
    has_seen_attempt_ = true;
    quick_deaths_ = now() < revived_at_ + 10s ? quick_deaths_ + 1 : 0;
    revived_at_ = now();
  }
}

// Replaces a supervisor whose credentials have expired by one with ours. Only a few times: ours may be no better.
void Follower::lend_credentials() {
  const bool is_ours = supervisor_ && !supervisor_->has_ended();
  if (is_ours || payload_ || takeovers_++ >= kMostTakeovers) return;
  kill_supervisor(files_);
  for (const Instant give_up_at = now() + 1s; is_supervised(files_) && now() < give_up_at;) pause(1ms);
  revive(ledger_.run(run_id_));
}

RunRecord Follower::follow_until(const std::function<bool(const RunRecord&)>& goal, const Checkpoint& checkpoint) {
  Instant last_news_at = now();
  for (std::uint64_t delivered = 0;; pause(now() < last_news_at + 2s ? 10ms : 50ms, checkpoint)) {
    // In this order: a supervisor writes output, then the ledger, and then ends.
    const bool supervised = is_supervised(files_);
    RunRecord run = ledger_.run(run_id_);
    catch_up();
    if (goal(run)) return run;
    if (!supervised) revive(run);
    if (supervised && run.needs_credentials) lend_credentials();
    const std::uint64_t total = stdout_offset_ + stderr_offset_ + events_offset_;
    if (std::exchange(delivered, total) != total) last_news_at = now();
  }
}

RunRecord Follower::follow_to(Stage stage, const Checkpoint& checkpoint) {
  return follow_until([stage](const RunRecord& run) { return run.life.stage >= stage; }, checkpoint);
}

RunRecord Follower::follow_to_the_very_end(const Checkpoint& checkpoint) {
  RunRecord run = follow_to(Stage::kSettled, checkpoint);
  while (is_supervised(files_) || (supervisor_ && !supervisor_->has_ended())) pause(5ms, checkpoint);
  return run;
}

}  // namespace rrun
