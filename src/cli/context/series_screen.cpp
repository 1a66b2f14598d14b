#include "cli/context/series_screen.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/series_views.hpp"

namespace rrun::cli {

void MembersTail::catch_up(bool to_the_end) {
  for (; const auto member = ledger_.member(series_id_, number_); ++number_) {
    stage_of_trials_ = member->stage;
    if (member->state == Member::State::kPending && !to_the_end) return;
    if (member->state != Member::State::kLaunched) continue;
    if (member->is_trial() && !shows_trials_) {
      if (!to_the_end && ledger_.whole_run(member->run_id).life.stage < Stage::kReleased) return;
      continue;
    }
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
      context.ledger(), series_.id, context.audience(context.shows(), cancel_check), [this](const Member& stage) {
        const bool is_past = context_.ledger().whole_run(stage.run_id).life.ended_at.value_or(kNever) < began_at_;
        context_.display().note(fmt::format("Stage {} on {} (run {}){}", stage.name, stage.job.on, stage.run_id,
                                            is_past ? " is over already, and what follows is replayed" : ""));
      });
  stages_->pass_over_trials();
}

void SeriesScreen::refresh() {
  if (stages_) stages_->catch_up(false);
  const std::string stage = stages_ ? stages_->stage_of_trials() : "";
  if ((series_.kind != RunKind::kSweep && stage.empty()) || !context_.display().is_live()) return;
  // Each trial that ends leaves an event. Until then only times and metrics change, which need not cost much.
  const std::uint64_t events = size_or_zero(context_.ledger().home().run(series_.id).events());
  if (events != events_seen_) last_event_at_ = now();
  events_seen_ = events;
  const bool is_eventful = drawn_at_ < last_event_at_ + 2s;
  if (now() < drawn_at_ + std::clamp<Seconds>((is_eventful ? 10 : 1000) * drawing_took_, 500ms, 20s)) return;
  const Instant began_at = now();
  std::vector<MemberView> trials = member_views(context_.ledger(), series_, Detail::kState);
  std::erase_if(trials, [&](const MemberView& trial) { return trial.stage != stage; });
  const auto is_at_work = [](const MemberView& trial) { return is_one_of(trial.state, {"starting", "running"}); };
  const auto over = std::ranges::count_if(trials, [&](const MemberView& trial) {
    return !is_at_work(trial) && !is_one_of(trial.state, {"pending", "queued"});
  });
  constexpr std::size_t kAlwaysFits = 6;
  constexpr std::size_t kMostThatFit = 100;
  if (trials.size() > kAlwaysFits) std::stable_partition(trials.begin(), trials.end(), is_at_work);
  for (MemberView& trial : std::span(trials).first(std::min(trials.size(), kMostThatFit)))
    add_metrics(context_.ledger(), trial);
  const auto cost = RunView::of(context_.ledger(), series_.id).cost();
  context_.display().show_table(fmt::format("{} of {} over, {} so far\n{}", over, count_of(trials.size(), "trial"),
                                            cost ? format_usd(*cost) : "unknown cost",
                                            format_table(member_rows(trials, Reader::kPerson))));
  drawn_at_ = now();
  drawing_took_ = drawn_at_ - began_at;
}

void SeriesScreen::close() {
  if (stages_) stages_->catch_up(true);
  context_.display().settle();
  if (context_.wants_json() || context_.shows() == Context::Shows::kNothing) return;
  const std::vector<MemberView> members = member_views(context_.ledger(), series_, Detail::kMetrics);
  const std::string table = format_table(member_rows(members, Reader::kPerson));
  const bool is_sweep = series_.kind == RunKind::kSweep;  // or else stdout is the stages' own
  if (is_sweep) print(table);
  for (const std::string& line : (is_sweep ? Words() : split(table, '\n')) + verdict_lines(members))
    context_.display().note(line);
}

}  // namespace rrun::cli
