#include "cli/views/timeline.hpp"

#include <algorithm>

#include "ledger/events.hpp"
#include "analysis/line_reader.hpp"

namespace rrun::cli {
namespace {

constexpr Seconds kWaitWorthShowing = 2s;
constexpr std::size_t kMostPhaseSpans = 500;

std::optional<double> cost_between(const Bill& bill, Instant from, Instant to) {
  double sum = 0;
  for (const Charge& charge : bill.charges) {
    if (!charge.hourly_usd) return std::nullopt;
    const Instant end = charge.to.value_or(charge.kind == Charge::Kind::kDisk ? kNever : bill.power_off_by);
    sum += *charge.hourly_usd * (std::max<Seconds>(std::min(to, end) - std::max(from, charge.from), 0s) / 1h);
  }
  return sum;
}

// The ledger has the machine's word on when the job ran. An event is late if no supervisor was there to see it.
void place_the_job(std::vector<PhaseSpan>& spans, const Lifecycle& life, Instant last) {
  if (!life.started_at) return;
  const auto is_ending = [](const PhaseSpan& span) { return is_one_of(span.phase, {"collect", "release"}); };
  auto ending = spans.end();
  while (is_ending(*std::prev(ending))) --ending;
  const Instant ending_at = ending == spans.end() ? last : ending->from;
  if (life.ended_at && ending_at > *life.ended_at + kWaitWorthShowing)
    ending = spans.insert(ending, {"wait", *life.ended_at});
  if (std::prev(ending)->phase != "run") ending = std::next(spans.insert(ending, {"run", *life.started_at}));
  if (std::prev(ending, 2)->from < *life.started_at) std::prev(ending)->from = *life.started_at;
}

}  // namespace

std::vector<PhaseSpan> phase_spans(const RunFiles& files, const RunView& view) {
  const Lifecycle& life = view.run.life;
  const Instant last = life.created_at + durations(life, now()).total;
  std::vector<PhaseSpan> spans = {{"prepare", life.created_at}};
  for_each_line(files.events(), [&](std::string_view line) {
    const auto event = parse_event(line);
    if (event && event->type == "begin" && event->phase != spans.back().phase && spans.size() < kMostPhaseSpans)
      spans.push_back({event->phase, event->time});
  });
  place_the_job(spans, life, last);
  Instant reached = life.created_at;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    spans[i].from = reached;
    spans[i].to = reached = i + 1 < spans.size() ? std::clamp(spans[i + 1].from, reached, last) : last;
    spans[i].cost_usd = cost_between(view.machine.bill, spans[i].from, spans[i].to);
  }
  return spans;
}

}  // namespace rrun::cli
