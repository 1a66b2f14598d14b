#include "supervise/session/notices.hpp"

#include "analysis/run_metrics.hpp"
#include "http/http.hpp"
#include "notice/notice.hpp"

namespace rrun {
namespace {

RunRecord launched_run(Ledger& ledger, const RunRecord& run) { return ledger.whole_run(run.root_id()); }

bool speaks_for_its_machine(const RunRecord& run) { return !run.is_guest() && run.node.number == 0; }

std::optional<double> cost_of(Ledger& ledger, const RunRecord& run) {
  double sum = 0;
  for (const std::string& id : ledger.part_ids(run)) {
    const auto part = ledger.machine(id).bill.total(now());
    if (!part) return std::nullopt;
    sum += *part;
  }
  return sum;
}

Notice notice_about(Ledger& ledger, const RunRecord& run) {
  Notice notice{
      .run = run.id, .name = run.job.name, .state = state_name(run.life), .exit_code = run.life.job_exit_code};
  notice.cost_usd = cost_of(ledger, run);
  if (!run.is_series()) notice.metrics = last_values(curves_of_run(ledger, run.id));
  return notice;
}

}  // namespace

void post_all(const Words& urls, const Notice& notice, const RunFiles& files) {
  Http http;
  for (const std::string& url : urls) {
    const std::string warning =
        deliver(url, notice, [&](const HttpRequest& request) { return http.perform(request, {}); });
    if (!warning.empty()) EventLog(files).warn(warning);
  }
}

wire::Notify notify_order(Session& session) {
  const RunRecord& run = session.run();
  if (session.notify().empty() || run.node.number > 0) return {};
  const RunRecord whole = launched_run(session.ledger(), run);
  const auto spent = cost_of(session.ledger(), whole);
  const double hourly = session.machine_record().bill.hourly_now().value_or(0) * run.job.nodes;
  const bool is_controller = run.kind == RunKind::kController;  // which is not told what the work costs
  return {session.notify(),  whole.id, whole.job.name,          whole.is_series() || is_controller,
          spent.value_or(0), hourly,   spent && !is_controller, run.id,
          run.is_guest()};
}

void notify_of_loss(Session& session, const std::string& how) {
  if (session.notify().empty() || !speaks_for_its_machine(session.run())) return;
  Notice notice = notice_about(session.ledger(), launched_run(session.ledger(), session.run()));
  notice.event = "reclaimed";
  notice.headline = "is being relaunched: " + how;
  notice.next = "rrun attach " + notice.run;
  post_all(session.notify(), notice, session.files());
}

Notice notice_of_end(Ledger& ledger, const std::string& run_id) {
  const RunRecord run = ledger.whole_run(run_id);
  Notice notice = notice_about(ledger, run);
  notice.event = "ended";
  notice.headline = ending_headline(notice.state, notice.exit_code, mask_secrets(run.life.error.message));
  const bool has_failed = run.life.outcome == Outcome::kFailed && run.life.job_exit_code && !run.is_series();
  notice.next = has_failed ? fmt::format("rrun logs {} --tail 50", run.id) : "rrun show " + run.id;
  return notice;
}

void notify_of_end(Ledger& ledger, const std::string& run_id, const Words& urls) {
  if (urls.empty()) return;
  const RunRecord run = ledger.whole_run(run_id);
  const bool is_left_to_controller = !run.job.controller.empty() && run.controller.id.empty();  // this is the one
  if (!run.series_id.empty() || run.life.stage < Stage::kReleased || is_left_to_controller) return;
  bool was_notified = false;  // the supervisors of several nodes may get here at once
  ledger.update_run(run_id, [&](RunRecord& changed) { was_notified = std::exchange(changed.is_end_notified, true); });
  if (!was_notified) post_all(urls, notice_of_end(ledger, run_id), ledger.home().run(run_id));
}

}  // namespace rrun
