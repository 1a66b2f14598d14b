#include "run/mirror.hpp"

namespace rrun {

void Mirror::tend() {
  if (pass_.valid()) {
    if (pass_.wait_for(0s) == std::future_status::ready) conclude_pass();
  } else if (session_.run().fetch.is_pending() || now() >= next_pass_at_) {
    answering_ = session_.run().fetch.asked;
    pass_ = std::async(std::launch::async, &Mirror::copy, this, session_.provider().transport(2), session_.run());
  }
}

Copied Mirror::copy(const Transport& transport, const RunRecord& run) try {
  if (!link_) {
    link_.emplace(transport, [this] {
      if (abandoned_) throw Cancelled();
    });
    link_->ask<wire::Report>(wire::Hello{run.id});
  }
  return copy_results(*link_, run, session_.files(), [](std::uint64_t, std::uint64_t) {});
} catch (...) {
  link_.reset();
  throw;
}

void Mirror::conclude_pass() {
  Problem problem;
  Copied copied;
  try {
    copied = pass_.get();
  } catch (const wire::LinkLost&) {
    return;  // still due, so it is tried again
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    problem = {error.what(), error.cure()};
    if (problem != last_problem_)
      session_.events().warn(fmt::format("Results could not be copied: {}. {}", error.what(), error.cure()));
  }
  last_problem_ = problem;
  next_pass_at_ = now() + session_.job().mirror;
  session_.update([&](RunRecord& run) {
    run.fetch.answered = answering_;
    run.fetch.problem = problem;
    if (problem) return;
    run.result_files = count_files(copied.listing.entries) - copied.missing.size();
    run.result_bytes = total_size(copied.listing.entries);
    run.busy_files = copied.listing.busy.size() + copied.missing.size();
  });
}

}  // namespace rrun
