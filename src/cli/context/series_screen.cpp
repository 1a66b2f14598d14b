#include "cli/context/series_screen.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/series_views.hpp"

namespace rrun::cli {

void MembersTail::catch_up(bool to_the_end) {
  for (; const auto member = ledger_.member(series_id_, number_); ++number_) {
    if (member->state == Member::State::kPending && !to_the_end) return;
    if (member->state != Member::State::kLaunched) continue;
    if (std::exchange(run_id_, member->run_id) != member->run_id) {
      announce_(*member);
      follower_.emplace(ledger_, ledger_.node_ids(run_id_), audience_);
    }
    const RunRecord run = follower_->run();
    follower_->catch_up();
    if (!to_the_end && (run.life.stage < Stage::kReleased || run.attempt.may_be_repeated)) return;
  }
}

SeriesScreen::SeriesScreen(Context& context, RunRecord series, const CancelCheck& cancel_check)
    : context_(context), series_(std::move(series)) {
  if (series_.kind != RunKind::kPipeline || context.shows() != Context::Shows::kEverything) return;
  stages_.emplace(
      context.ledger(), series_.id, context.audience(context.shows(), cancel_check), [&context](const Member& stage) {
        context.display().note(fmt::format("Stage {} on {} (run {})", stage.name, stage.job.on, stage.run_id));
      });
}

void SeriesScreen::refresh() {
  if (stages_) stages_->catch_up(false);
  if (series_.kind != RunKind::kSweep || !context_.display().is_live() || now() < next_refresh_at_) return;
  const Instant began_at = now();
  std::vector<MemberView> trials = member_views(context_.ledger(), series_, Detail::kState);
  const auto is_at_work = [](const MemberView& trial) { return is_one_of(trial.state, {"starting", "running"}); };
  const auto over = std::ranges::count_if(trials, [&](const MemberView& trial) {
    return !is_at_work(trial) && !is_one_of(trial.state, {"pending", "queued"});
  });
  constexpr std::size_t kAlwaysFits = 15;
  for (MemberView& trial : trials) {
    if (trials.size() <= kAlwaysFits) trial.metrics = final_metrics(metric_files_of(context_.ledger(), trial.run_id));
  }
  if (trials.size() > kAlwaysFits) std::stable_partition(trials.begin(), trials.end(), is_at_work);
  const auto cost = RunView::of(context_.ledger(), series_.id).cost();
  context_.display().show_table(fmt::format("{} of {} over, {} so far\n{}", over, count_of(trials.size(), "trial"),
                                            cost ? format_usd(*cost) : "unknown cost",
                                            format_table(member_rows(trials, Reader::kPerson))));
  next_refresh_at_ = now() + std::max<Seconds>(500ms, 10 * (now() - began_at));
}

void SeriesScreen::close() {
  if (stages_) stages_->catch_up(true);
  context_.display().settle();
  if (context_.wants_json() || context_.shows() == Context::Shows::kNothing) return;
  const std::string table =
      format_table(member_rows(member_views(context_.ledger(), series_, Detail::kMetrics), Reader::kPerson));
  if (series_.kind == RunKind::kSweep) return print(table);
  for (const std::string& line : split(table, '\n')) context_.display().note(line);  // stdout is the stages' own
}

}  // namespace rrun::cli
