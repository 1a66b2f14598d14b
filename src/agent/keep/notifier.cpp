#include "agent/keep/notifier.hpp"

#include "agent/state/guard.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "http/curl_command.hpp"
#include "metrics/journal.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kClientIsGoneAfter = 20s;
constexpr Seconds kLastCallBeforePowerOff = 5s;

std::string state_after(const wire::JobStatus& job) {
  using enum wire::Ending;
  switch (job.ending) {
    case kExited: return job.exit_code == 0 ? "succeeded" : "failed";
    case kCouldNotRun: return "failed";
    case kCancelled: return "cancelled";
    case kTimeLimit:
    case kCostLimit:
    case kIdle: return "limit";
    default: return "lost";
  }
}

}  // namespace

Notifier::Notifier(RunFolder folder, wire::Start& start)
    : folder_(std::move(folder)), order_(std::exchange(start.notify, {})), environment_(current_environment()) {
  for (const auto& [name, value] : start.variables) {
    if (to_upper(name).ends_with("_PROXY")) environment_[name] = value;
  }
}

Notice Notifier::notice_of(const RunState& state) const {
  Notice notice{.run = order_.run, .name = order_.name, .state = "running", .next = "rrun attach " + order_.run};
  if (order_.is_cost_known) notice.cost_usd = order_.spent_usd + order_.hourly_usd * ((now() - began_at_) / 1h);
  if (state.job.phase == wire::Phase::kEnded && !order_.is_part && state.role == wire::Role::kJob) {
    notice.state = state_after(state.job);
    if (state.job.ending == wire::Ending::kExited) notice.exit_code = state.job.exit_code;
  }
  return notice;
}

Notice Notifier::ending_of(const RunState& state) const {
  Notice notice = notice_of(state);
  if (state.role == wire::Role::kDev) {
    notice.event = notice.state = "parked";
    notice.headline = state.job.ending == wire::Ending::kIdle ? "is parking, as it is idle" : "is parking";
    notice.next = "rrun dev --name " + shell_quote(order_.name);
  } else if (state.role == wire::Role::kController && state.job.has_succeeded()) {
    notice.event = "ended";
    notice.headline = "is over";
    notice.next = "rrun fetch " + order_.run;
  } else if (order_.is_part) {
    notice.event = "waiting";
    notice.headline = "cannot go on until your computer is back";
  } else {
    notice.event = "ended";
    notice.headline = ending_headline(notice.state, notice.exit_code, "");
    notice.next = "rrun fetch " + order_.run;
  }
  return notice;
}

Notice Notifier::power_off_of(const RunState& state) const {
  Notice notice = ending_of(state);
  if (state.terms.in_pod) {
    notice.event = state.terms.spot ? "terminated" : notice.state = "parked";
    notice.headline += state.terms.spot ? ". Its pod is ending, so only what was mirrored survives"
                                        : ". Its pod is ending, and the results wait on its claim";
  } else if (state.terms.spot) {
    notice.event = "terminated";
    notice.headline += ". Its spot instance is ending, so only what was mirrored or stored survives";
  } else {
    notice.event = notice.state = "parked";
    notice.headline += ". Its instance is parking with the results, and its disk is billed until you collect them";
  }
  return notice;
}

bool Notifier::post(Notice notice) const try {
  bool has_arrived = false;
  if (!order_.is_part) notice.metrics = last_values(curves_in_journal(folder_.metrics()));
  for (const std::string& url : order_.urls) {
    const auto perform = [this](const HttpRequest& request) { return perform_with_curl(request, environment_, {}); };
    const std::string warning = deliver(url, notice, perform);
    if (!warning.empty()) leave_warning(folder_, warning);
    has_arrived = has_arrived || warning.empty();
  }
  return has_arrived;
} catch (const std::exception&) {
  return false;  // the job matters more
}

bool Notifier::tell_of_end(const RunState& state, const std::optional<wire::JobStatus>& of_series) const {
  if (state.role == wire::Role::kDev && state_after(state.job) != "limit") return false;
  Notice notice = ending_of(state);
  if (of_series) {
    notice.event = "ended";
    notice.state = state_after(*of_series);
    notice.headline = ending_headline(notice.state, std::nullopt, "");
    notice.next = "rrun fetch " + order_.run;
  }
  return post(notice);
}

void Notifier::post_meanwhile(const Notice& notice) {
  posts_.emplace_back([this, notice](const CancelCheck&) { post(notice); });
}

void Notifier::tell_of_divergence(const RunState& state) {
  if (order_.urls.empty() || state.diverged_loss.empty() || std::exchange(has_told_of_divergence_, true)) return;
  Notice notice = notice_of(state);
  notice.event = "diverged";
  notice.headline = fmt::format("has diverged: {} has turned NaN or infinite{}", state.diverged_loss,
                                order_.is_part ? " in run " + order_.own_run : "");
  notice.next = "rrun cancel " + order_.own_run;
  post_meanwhile(notice);
}

void Notifier::poll(const RunState& state) {
  tell_of_divergence(state);
  if (!is_wanted() || state.role == wire::Role::kController) return;  // the work's machines tell of its limits
  if (state.has_spot_notice && !std::exchange(has_told_of_reclaim_, true)) {
    Notice notice = notice_of(state);
    notice.event = "reclaimed";
    notice.headline = state.terms.in_pod ? "is losing its pod" : "is losing its spot instance";
    post_meanwhile(notice);
  }
  const StopTime limit = stop_time(state);
  // Each greeting moves the limit a little, and `rrun extend` a lot.
  const bool is_news = limit.at > told_of_limit_at_ + 10s;
  if (is_news && wire::is_near_limit(now() - state.job.started_at, limit.at - now())) {
    told_of_limit_at_ = limit.at;
    const bool by_time = limit.reason == wire::Ending::kTimeLimit;
    Notice notice = notice_of(state);
    notice.event = "near_limit";
    notice.headline = fmt::format("will be stopped by {} in {}", by_time ? "--max-time" : "--max-cost",
                                  format_duration(limit.at - now()));
    notice.next = fmt::format("rrun extend {} {}", order_.run, by_time ? "--max-time +1h" : "--max-cost +10");
    post_meanwhile(notice);
  }
}

bool Notifier::tell_what_is_due(const RunState& state) {
  if (state.role == wire::Role::kDev) {  // unless a limit ended it, its user is there
    if (state_after(state.job) == "limit") post(ending_of(state));
    return false;
  }
  const bool is_alone = now() > state.client_seen_at + kClientIsGoneAfter;
  const bool is_last_call = state.terms.guarded && now() > power_off_time(state, now()) - kLastCallBeforePowerOff;
  const bool is_left_to_us = !state.terms.client_notifies && !order_.is_part;
  // A controller that has seen the work to its end has told of that itself.
  if (state.role == wire::Role::kController && state.job.has_succeeded()) has_told_of_end_ = true;
  if (has_told_of_end_ && !state.terms.guarded) return false;
  if (!is_last_call && (has_told_of_end_ || !(is_alone || is_left_to_us))) return true;
  if (is_alone || is_last_call)
    RunStateFile(folder_).update([](RunState& changed) { changed.has_notified_of_end = true; });
  post(is_last_call ? power_off_of(state) : ending_of(state));
  has_told_of_end_ = true;
  return state.terms.guarded && !is_last_call;
}

void Notifier::stay_after_end() try {
  if (!is_wanted() || has_told_of_reclaim_) return;
  const RunStateFile file(folder_);
  const int attempt = file.read_if_any().value_or(RunState()).attempt;
  for (; interruptions() == 0; pause(50ms)) {
    const std::optional<RunState> state = file.read_if_any();
    if (!state || state->attempt != attempt || state->idle_until || !tell_what_is_due(*state)) return;
  }
} catch (const std::exception&) {
  // The run's folder is going.
}

}  // namespace rrun::agent
