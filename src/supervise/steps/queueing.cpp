#include "supervise/steps/queueing.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "control/follower.hpp"

namespace rrun {
namespace {

constexpr const char* kInQueue = "Waiting in the queue";

std::string words_for_wait(const wire::QueueStatus& queue) {
  return fmt::format("{} waits in the queue: {}{}", queue.job, printable(queue.why),
                     queue.expected_at ? "; it is expected to start by " + to_local_time(*queue.expected_at) : "");
}

// An estimate moves at each look.
bool is_news(const QueuePart& known, const wire::QueueStatus& queue) {
  if (queue.why.empty()) return false;
  if (known.why != queue.why || known.expected_at.has_value() != queue.expected_at.has_value()) return true;
  return queue.expected_at &&
         abs(*queue.expected_at - *known.expected_at) > std::max<Seconds>(10min, (*known.expected_at - now()) / 4);
}

struct QueueNews {
  bool goes_back = false;
  bool has_started = false;
  bool has_reason = false;
};

QueueNews news_in(const wire::Report& report, const RunRecord& run) {
  const wire::QueueStatus& queue = report.queue;
  const bool is_over = report.job.phase != wire::Phase::kRunning;
  if (queue.is_waiting) return {.goes_back = !run.life.queued, .has_reason = is_news(run.queue, queue)};
  return {.has_started = queue.tries > 0 && (queue.tries != run.queue.tries || (run.life.queued && !is_over))};
}

void tell_of(const QueueNews& news, const wire::QueueStatus& queue, const RunRecord& run, EventLog& events) {
  const bool went_back_unseen =
      news.has_started && queue.tries > 1 && (!run.life.queued || queue.tries > run.queue.tries + 1);
  if (run.node.number == 0) {
    if (!queue.why_again.empty() && (news.goes_back || went_back_unseen))
      events.warn(fmt::format("{}: {}; it goes on from its files, in attempt {}", queue.job, queue.why_again,
                              queue.tries + (news.goes_back ? 1 : 0)));
    if (news.goes_back) events.begin("queue", kInQueue);
    if (news.has_reason) events.note(words_for_wait(queue));
  }
  if (news.has_started)
    events.begin("run", fmt::format("Running {} on {}", printable(describe_command(run.job)), printable(queue.node)));
}

}  // namespace

bool waits_for_submitter(Ledger& ledger, const RunRecord& run) {
  return run.life.stage == Stage::kPreparing && !run.queue.submitter_id.empty() &&
         ledger.has_run(run.queue.submitter_id) && ledger.run(run.queue.submitter_id).life.stage < Stage::kRunning;
}

void follow_submitter(Session& session) {
  const RunRecord submitter =
      Follower(session.ledger(), {session.run().queue.submitter_id}).follow_to(Stage::kRunning, {});
  session.update([&](RunRecord& run) {
    if (run.life.stage != Stage::kPreparing) return;
    const bool is_its_node = run.node.lead_id == submitter.id;
    run.node.stopped_by_other_node = is_its_node;
    const bool is_cancelled_alone =
        submitter.life.outcome == Outcome::kCancelled && run.member_number != submitter.member_number;
    run.attempt.may_be_repeated =
        submitter.attempt.may_be_repeated || (is_cancelled_alone && !session.cancel_requested());
    const Outcome outcome = is_its_node ? Outcome::kLost : std::max(submitter.life.outcome, Outcome::kFailed);
    run.life = after(run.life, {LifecycleEvent::Kind::kAborted, outcome, submitter.life.error});
  });
}

std::string install_before_queueing(Session& session, Connection& connection, const wire::Start& start) {
  const std::string what = !start.deps.empty() ? "the packages of " + printable(start.deps.at("file"))
                           : session.job().jupyter && start.setup.empty() ? "JupyterLab"
                                                                          : "";
  if (!what.empty()) session.events().begin("install", fmt::format("Installing {} on the login node", what));
  wire::Installed installed;
  while (!installed.done) installed = connection.ask<wire::Installed>(wire::Install{start, 1s});
  if (!what.empty()) session.events().end("Installed " + what);
  return installed.environment;
}

wire::Submit with_series(wire::Submit order, Ledger& ledger, const RunRecord& run) {
  if (run.series_id.empty()) return order;
  const RunRecord series = ledger.run(order.series = run.series_id);
  const Member member = ledger.member(series.id, run.member_number).value();
  order.is_stage = !member.is_trial();
  order.heat = content_hash(member.stage);
  order.most_at_once = member.stage.empty() && member.is_trial() ? series.series.parallel : member.parallel;
  order.series_ends_with = run.queue.series_ends_with;
  for (const std::string& id : run.queue.stages_there) order.after.push_back(ledger.node_ids(id));
  return order;
}

void record_submission(Session& session, const wire::Report& report) {
  const auto enqueue = [&](RunRecord& run) {
    run.life = after(after(run.life, {LifecycleEvent::Kind::kStartSent}), {LifecycleEvent::Kind::kQueued});
    run.queue.submitted_at = now();
    run.image = session.run().image;
    run.queue.time_limit = session.run().queue.time_limit;
    run.queue.job = run.visible_id() == session.run().id ? report.queue.job : "";
  };
  session.events().note("Queued as " + report.queue.job);
  session.events().begin("queue", kInQueue);
  session.ledger().atomically([&] {
    for (const RunRecord& other : session.ledger().submitted_with(session.run()))
      session.ledger().update_run(other.id, enqueue);
    session.update([&](RunRecord& run) {
      enqueue(run);
      run.startup = session.events().time_by_phase();
    });
  });
}

RunRecord note_queue(Ledger& ledger, const RunRecord& run, const wire::Report& report, EventLog& events) {
  const wire::QueueStatus& queue = report.queue;
  const QueueNews news = news_in(report, run);
  const bool is_known =
      !news.goes_back && !news.has_started && !news.has_reason && is_one_of(queue.job, {"", run.queue.job});
  if (is_known || run.life.stage != Stage::kRunning || report.is_absent) return run;
  tell_of(news, queue, run, events);
  const Instant started_at = now() - (report.clock - report.job.started_at);
  return ledger.update_run(run.id, [&](RunRecord& changed) {
    changed.queue.job = queue.job;
    if (news.has_reason || news.has_started)
      std::tie(changed.queue.why, changed.queue.expected_at) = std::pair(queue.why, queue.expected_at);
    if (queue.tries > 0 && !changed.life.started_at) {
      changed.life = after(changed.life, {.kind = LifecycleEvent::Kind::kJobStarted, .at = started_at});
      changed.startup["queue"] = std::max<Seconds>(started_at - run.queue.submitted_at, 0s);
    }
    changed.life = after(changed.life,
                         {.kind = queue.is_waiting ? LifecycleEvent::Kind::kQueued : LifecycleEvent::Kind::kJobStarted,
                          .at = now() - (report.clock - report.job.ended_at)});
    if (queue.tries == 0) changed.life.started_at = run.life.started_at;
    if (news.has_started) changed.queue.tries = queue.tries;
    if (news.has_started && run.kind != RunKind::kDev) changed.life.between_attempts = queue.between_tries;
  });
}

}  // namespace rrun
