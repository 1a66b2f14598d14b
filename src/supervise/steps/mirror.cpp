#include "supervise/steps/mirror.hpp"

#include "base/runtime.hpp"

namespace rrun {

void Mirror::poll() {
  if (pass_.valid()) {
    if (pass_.wait_for(0s) != std::future_status::timeout) finish_pass();
  } else if (session_.run().requests.fetch.is_pending() || now() >= next_pass_at_) {
    answering_ = session_.run().requests.fetch.asked;
    began_at_ = now();
    pass_ = std::async(runtime->background(), &Mirror::copy, this, session_.machine().transport(Patience::kLong),
                       session_.run());
  }
}

Copied Mirror::copy(std::unique_ptr<Transport> transport, const RunRecord& run) try {
  if (!link_) {
    link_.emplace(*transport, [this] {
      if (abandoned_) throw Cancelled();
    });
    link_->ask<wire::Report>(wire::Hello{run.id});
  }
  if (run.kind == RunKind::kDev) {
    if (!dev_sync_) dev_sync_.emplace(run, session_.ledger().home());
    return dev_sync_->run(
        *link_, run.requests.fetch.is_pending() ? FolderSync::Effort::kThorough : FolderSync::Effort::kRoutine);
  }
  return copy_results(*link_, run, session_.files());
} catch (...) {
  link_.reset();
  throw;
}

// Each once, since these are what a machine that vanishes takes with it.
void Mirror::name_waiting_files(const Words& busy) {
  const Words fresh = those_of(busy, [this](const std::string& path) { return named_as_waiting_.insert(path).second; });
  if (!fresh.empty())
    session_.events().note("Not copied yet, because the job is still writing them or their checkpoint: " +
                           some_of(fresh));
}

void Mirror::finish_pass() {
  if (!pass_.valid()) return;
  Copied copied;
  try {
    copied = pass_.get();
  } catch (const wire::LinkLost&) {
    return;  // still due, so it is tried again
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    copied.problem = {error.what(), error.cure()};
  }
  if (!is_finite(interval_)) link_.reset();
  const Problem& problem = copied.problem;
  if (std::exchange(last_problem_, problem) != problem && problem)
    session_.events().warn(fmt::format("Results could not be copied: {}. {}", problem.message, problem.cure));
  for (const std::string& warning : copied.warnings) session_.events().warn(warning);
  if (session_.run().kind != RunKind::kDev && !session_.run().requests.fetch.is_pending())
    name_waiting_files(copied.listing.busy);
  // Looking through a dev machine's large folder must not take all of a core.
  const bool was_only_a_look = session_.run().kind == RunKind::kDev && copied.downloaded_bytes == 0;
  next_pass_at_ = now() + (was_only_a_look ? std::clamp<Seconds>(3 * (now() - began_at_), interval_, 5s) : interval_);
  if (was_only_a_look && answering_ == session_.run().requests.fetch.answered) return;
  session_.update([&](RunRecord& run) {
    run.requests.fetch.answered = answering_;
    run.requests.fetch.problem = problem;
    if (problem) return;
    run.totals.downloaded_bytes += copied.downloaded_bytes;
    run.totals.result_files = count_files(copied.listing.entries) - copied.missing.size();
    run.totals.result_bytes = total_size(copied.listing.entries);
    const Words waiting = copied.listing.busy + copied.missing;
    run.totals.busy_files = waiting.size();
    run.totals.busy_names = some_of(waiting);
  });
}

}  // namespace rrun
