#include "cli/report/report_data.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include "base/files.hpp"
#include "cli/report/differences.hpp"
#include "cli/report/report_parts.hpp"
#include "cli/views/series_views.hpp"
#include "cli/views/waste.hpp"
#include "cli/views/what_ran.hpp"
#include "job/payload.hpp"
#include "ledger/events.hpp"

namespace rrun::cli {
namespace {

struct PhaseSpan {
  std::string phase;  // that of an event; or prepare, before the first; or wait, between the job and its collection
  Instant from;
  Instant to;
  std::optional<double> cost_usd;
};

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

// The run's whole life without gaps, in order. The costs leave out only what the bill adds for its minimum.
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

double to_millis(Seconds span) { return std::round(span.count() * 1000) / 1000; }

std::string machine_text(const RunView& view, const std::vector<MemberView>& members) {
  const MachinePlan& plan = view.machine.plan;
  const std::string nodes = view.run.job.nodes > 1 ? fmt::format("{} nodes of ", view.run.job.nodes) : "";
  Words targets;
  for (const MemberView& member : members) add_once(targets, member.on);
  if (plan.type.empty()) return nodes + join(targets, ", ");
  const std::string devices = plan.devices > 0 ? fmt::format(" ({} × {})", plan.devices, plan.device_name) : "";
  return fmt::format("{}{}{} in {}", nodes, plan.type, devices, plan.region);
}

OrderedJson report_problems(const RunView& view) {
  std::vector<Problem> problems = view.run.failure.diagnosis;
  if (view.problem()) problems.insert(problems.begin(), view.problem());
  const int status = view.run.life.job_exit_code.value_or(0);
  if (problems.empty() && status != 0 && view.run.life.outcome == Outcome::kFailed && !view.run.is_series()) {
    const std::string who = view.run.failure.rank ? fmt::format("Rank {}", *view.run.failure.rank) : "The job";
    problems.push_back({fmt::format("{} exited with status {}", who, status)});
  }
  OrderedJson array = OrderedJson::array();
  for (const Problem& problem : problems)
    array.push_back({{"cause", mask_tokens(problem.message)}, {"cure", problem.cure}});
  return array;
}

MemberView as_only_member(Ledger& ledger, const RunView& view) {
  MemberView member{.number = 1, .name = view.run.job.name, .run_id = view.run.id, .on = view.run.job.on};
  member.state = state_name(view.run.life);
  member.took = durations(view.run.life, now());
  member.cost = view.cost();
  member.results = view.run.job.results;
  member.metric = view.run.job.metric;
  member.has_succeeded = member.state == "succeeded";
  add_metrics(ledger, member);
  return member;
}

void add_run_details(OrderedJson& part, Ledger& ledger, const RunView& view, const ReportRation& ration) {
  const RunRecord& run = view.run;
  const bool shares_machine = run.holder.share < 1 || !(run.is_guest() || traits_of(run.job).owns_devices);
  for (const RunRecord& node : ledger.nodes(run.id)) {
    OrderedJson usage = report_usage(ledger.home().run(node.id).samples(), shares_machine, ration);
    if (usage.is_null()) continue;
    usage["node"] = run.job.nodes > 1 ? OrderedJson(node.node.number) : OrderedJson();
    part["usage"].push_back(usage);
  }
  if (const Waste waste = measure_waste(ledger, view); waste.measured > 0s) part["idle_share"] = waste.idle_share();
  part["problems"] = report_problems(view);
  part["ran"] = {{"git", git_object(run)}, {"image_digest", run.image_digest}, {"resumed_from", run.job.resume}};
  part["ran"].update(
      OrderedJson{{"job", job_object(view)}, {"packages", packages_object(view)}, {"diff", diff_object(view)}});
  part["stdout"] = report_log(ledger.home().run(run.id).stdout_log(), ration);
  part["stderr"] = report_log(ledger.home().run(run.id).stderr_log(), ration);
}

OrderedJson report_part(Ledger& ledger, const MemberView& member, const ReportRation& ration) {
  OrderedJson params = OrderedJson::object();
  for (const std::string& param : member.params) params[split_assignment(param).name] = split_assignment(param).value;
  OrderedJson metrics = OrderedJson::array();
  for (const auto& [name, value] : member.metrics) metrics.push_back({{"name", name}, {"value", value}});
  OrderedJson part = {
      {"name", member.name},
      {"label", member.params.empty() ? member.name : trim(member.stage + " " + join(member.params, " "))},
      {"id", member.run_id},
      {"on", member.on},
      {"state", member.state},
      {"params", params},
      {"metrics", metrics},
      {"seconds", member.took ? OrderedJson(to_millis(member.took->execution)) : OrderedJson()},
      {"cost_usd", member.cost},
      {"speedup", member.speedup},
      {"step", member.position ? OrderedJson(member.position->at) : OrderedJson()},
      {"is_best", member.is_best},
      {"saved_seconds", member.saved ? OrderedJson(to_millis(*member.saved)) : OrderedJson()},
      {"saved_usd", member.saved_usd},
      {"idle_share", nullptr},
      {"problems", OrderedJson::array()},
      {"curves", report_curves(curves_of_run(ledger, member.run_id), ration)},
      {"usage", OrderedJson::array()},
      {"stdout", ""},
      {"stderr", ""}};
  if (!member.run_id.empty()) add_run_details(part, ledger, RunView::of(ledger, member.run_id), ration);
  return part;
}

// The one that ranks comes first, and then what tells quality on held-out data. `better` is 0 where rrun is not sure.
OrderedJson described_metrics(const OrderedJson& parts, const char* list, const Goal& goal) {
  std::set<std::tuple<bool, bool, bool, bool, int, std::string>> ranked;
  for (const OrderedJson& part : parts) {
    for (const OrderedJson& metric : part[list]) {
      const std::string name = metric["name"];
      const bool is_other = name != goal.name;
      const int better = is_other ? better_by_name(name) : goal.better;
      ranked.emplace(is_other, is_other && is_side_metric(name), better == 0, !contains_any(name, {"val", "test"}),
                     -better, name);
    }
  }
  OrderedJson array = OrderedJson::array();
  for (const auto& [is_other, is_side, is_unknown, is_of_training, worse, name] : ranked)
    array.push_back({{"name", name}, {"better", -worse}, {"is_side", is_side}, {"ranks", !is_other}});
  return array;
}

Ranking ranking_among(const std::vector<MemberView>& members) {
  const auto given = std::ranges::find_if(members, [](const MemberView& member) { return !member.metric.empty(); });
  return rank(each_of(members,
                      [](const MemberView& member) {
                        return Contender{member.metrics, member.has_succeeded};
                      }),
              given == members.end() ? "" : given->metric);
}

struct PhaseTotal {
  std::string phase;
  Seconds seconds{0};
  std::optional<double> cost = 0;
};

// Phases stay in the order in which they first appear.
void add_span(std::vector<PhaseTotal>& totals, const PhaseSpan& span) {
  auto total = std::ranges::find(totals, span.phase, &PhaseTotal::phase);
  if (total == totals.end()) total = totals.insert(total, {span.phase});
  total->seconds += span.to - span.from;
  total->cost = total->cost && span.cost_usd ? std::optional(*total->cost + *span.cost_usd) : std::nullopt;
}

// What `bill` has beyond the phases is listed as "other", so that the list adds up.
OrderedJson report_phases(const std::vector<PhaseTotal>& totals, std::optional<double> bill) {
  OrderedJson array = OrderedJson::array();
  for (const PhaseTotal& total : totals) {
    array.push_back({{"phase", total.phase}, {"seconds", to_millis(total.seconds)}, {"cost_usd", total.cost}});
    if (bill) *bill -= total.cost.value_or(0);
  }
  if (bill > 0.00005) array.push_back({{"phase", "other"}, {"seconds", 0}, {"cost_usd", bill}});
  return array;
}

// While an instance serves trials, their phases are summed in place of its own.
void add_timeline(OrderedJson& report, Ledger& ledger, const RunView& whole, const std::vector<MemberView>& members) {
  std::vector<PhaseTotal> totals;  // over all lanes
  report["timeline"] = OrderedJson::array();
  for (const std::string& id : ledger.part_ids(whole.run)) {
    const RunView view = RunView::of(ledger, id);
    if (view.run.node.number > 0) continue;
    OrderedJson phases = OrderedJson::array();
    for (PhaseSpan& span : phase_spans(ledger.home().run(id), view)) {
      if (view.run.is_helper() && span.phase == "run") span.phase = "serve";
      phases.push_back({{"phase", span.phase},
                        {"from", to_millis(span.from - whole.run.life.created_at)},
                        {"seconds", to_millis(span.to - span.from)},
                        {"cost_usd", span.cost_usd}});
      if (span.phase != "serve") add_span(totals, span);
    }
    const auto member = std::ranges::find(members, id, &MemberView::run_id);
    const std::string label = view.run.kind == RunKind::kController ? "controller"
                              : view.run.kind == RunKind::kHolder   ? view.machine.plan.type
                                                                    : view.run.job.name;
    report["timeline"].push_back({{"label", member == members.end() ? label : member->name},
                                  {"id", id},
                                  {"cost_usd", member == members.end() ? view.cost() : member->cost},
                                  {"phases", phases}});
  }
  report["phases"] = report_phases(totals, whole.cost());
}

OrderedJson report_waste(const Waste& waste) {
  if (waste.measured <= 0s) return {};
  return {{"idle_share", waste.idle_share()},
          {"busy_share", waste.at_full_load / waste.measured},
          {"idle_usd", waste.idle_usd},
          {"advice", waste.advice}};
}

OrderedJson report_parts(Ledger& ledger, const std::vector<MemberView>& members) {
  const ReportRation ration = ReportRation::for_parts(members.size());
  OrderedJson parts = each_of(members, [&](const MemberView& member) { return report_part(ledger, member, ration); });
  // A thousand trials have one diff, and mostly the same packages, so a part names the earlier one that has the same.
  for (const char* key : {"diff", "packages"}) {
    std::map<std::string, std::size_t> first_with;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      if (!parts[index].contains("ran") || parts[index]["ran"][key].is_null()) continue;
      OrderedJson& value = parts[index]["ran"][key];
      if (const auto [first, is_new] = first_with.emplace(to_json_text(value), index); !is_new) value = first->second;
    }
  }
  return parts;
}

// Each is labelled by its name, and by its id where that is not enough.
std::vector<MemberView> runs_to_compare(Ledger& ledger, const std::vector<RunView>& views) {
  constexpr std::size_t kMostCompared = 50;
  std::vector<MemberView> runs;
  for (const RunView& view : views) {
    std::vector<MemberView> own = view.run.is_series() ? member_views(ledger, view.run, Detail::kMetrics)
                                                       : std::vector{as_only_member(ledger, view)};
    std::erase_if(own, [](const MemberView& member) {
      return member.run_id.empty() || (!member.params.empty() && !member.is_best);
    });
    if (own.empty())
      throw Error(fmt::format("run {} has no best trial to stand for it", view.run.id),
                  fmt::format("Name one of the runs that `rrun show {}` lists.", view.run.id));
    for (const MemberView& member : own) {
      if (!has(runs, member.run_id, &MemberView::run_id))
        runs.push_back(as_only_member(ledger, RunView::of(ledger, member.run_id)));
    }
    if (runs.size() > kMostCompared)
      throw Error(fmt::format("a report compares at most {} runs", kMostCompared), "Name fewer.");
  }
  const Words names = each_of(runs, &MemberView::name);
  for (MemberView& run : runs) run.name += std::ranges::count(names, run.name) > 1 ? " " + run.run_id : "";
  return runs;
}

}  // namespace

std::string comparison_data(Ledger& ledger, const std::vector<RunView>& views) {
  std::vector<MemberView> runs = runs_to_compare(ledger, views);
  const Ranking ranking = ranking_among(runs);
  if (ranking.best) runs[*ranking.best].is_best = true;
  OrderedJson parts = report_parts(ledger, runs);
  OrderedJson report = {
      {"version", RRUN_VERSION},
      {"kind", "comparison"},
      {"name", count_of(runs.size(), "run")},
      {"metrics", described_metrics(parts, "metrics", ranking.goal.value_or(Goal()))},
      {"curves", described_metrics(parts, "curves", ranking.goal.value_or(Goal()))},
      {"differences",
       differences_of(ledger, each_of(runs, [&](auto& run) { return RunView::of(ledger, run.run_id); }))}};
  report["parts"] = std::move(parts);
  return to_json_text(report);
}

std::string report_data(Ledger& ledger, const RunView& view) {
  const RunRecord& run = view.run;
  const std::vector<MemberView> members =
      run.is_series() ? member_views(ledger, run, Detail::kMetrics) : std::vector{as_only_member(ledger, view)};
  const std::optional<Goal> of_trials = goal_of(members);
  const Goal goal = (of_trials ? of_trials : ranking_among(members).goal).value_or(Goal());
  OrderedJson parts = report_parts(ledger, members);
  const Words parameters = each_of(members.empty() || run.kind != RunKind::kSweep ? Words() : members.front().params,
                                   [](const std::string& param) { return split_assignment(param).name; });
  const char* series_kind = run.kind == RunKind::kSweep ? "sweep" : "pipeline";
  OrderedJson report = {{"version", RRUN_VERSION},
                        {"kind", run.is_series() ? series_kind : "run"},
                        {"id", run.id},
                        {"name", run.job.name},
                        {"state", state_name(run.life)},
                        {"exit_code", view.exit_code()},
                        {"machine", machine_text(view, members)},
                        {"image", run.image},
                        {"command", run.is_series() ? "" : view.command()},
                        {"created_at", to_iso8601(run.life.created_at)},
                        {"seconds", to_millis(durations(run.life, now()).total)},
                        {"cost_usd", view.cost()},
                        {"cost_is_upper_bound", view.machine.bill.is_upper_bound()},
                        {"problems", report_problems(view)},
                        {"waste", report_waste(measure_waste(ledger, view))},
                        {"parameters", parameters},
                        {"metrics", described_metrics(parts, "metrics", goal)},
                        {"curves", described_metrics(parts, "curves", goal)}};
  add_timeline(report, ledger, view, members);
  report["parts"] = std::move(parts);
  return to_json_text(report);
}

}  // namespace rrun::cli
