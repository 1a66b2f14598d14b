#include "cli/views/series_views.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/units.hpp"
#include "cli/views/metric_views.hpp"
#include "series/series_plan.hpp"

namespace rrun::cli {
namespace {

MemberView view_of(Ledger& ledger, const Member& member, Detail detail) {
  MemberView view{member.number, member.name, member.params, "pending"};
  view.on = member.job.on;
  view.results = member.job.results;
  view.stage = member.stage;
  view.metric = member.job.metric;
  if (member.state == Member::State::kPending) return view;
  if (member.state == Member::State::kSkipped) {
    // One that went with its controller may or may not have run.
    const Outcome outcome = member.skipped_as == Outcome::kLost ? Outcome::kUnknown : member.skipped_as;
    view.state = outcome == Outcome::kCancelled || is_known_only_elsewhere(outcome)
                     ? state_name({Stage::kSettled, outcome})
                     : "skipped";
    view.error = member.why_skipped.message;
    return view;
  }
  const RunView run = RunView::of(ledger, member.run_id);
  const bool is_cached = member.state == Member::State::kCached;
  view.state = is_cached ? "cached" : state_name(run.run.life);
  view.run_id = member.run_id;
  view.exit_code = run.exit_code();
  view.error = run.problem().message;
  view.results = run.run.job.results;
  view.cost = is_cached ? 0.0 : run.cost();
  if (!is_cached) view.took = durations(run.run.life, now());
  view.has_succeeded = run.run.life.stage >= Stage::kCollected && run.run.life.outcome == Outcome::kSucceeded;
  if (run.run.life.was_stopped_early()) view.why_behind = run.run.life.why_behind;
  if (detail == Detail::kMetrics) add_metrics(ledger, view);
  return view;
}

void add_speedups(std::vector<MemberView>& members) {
  std::map<Words, std::vector<MemberView*>> alike;
  for (MemberView& member : members) {
    const Words rest = those_of(member.params, [](const std::string& param) {
      return !is_one_of(split_assignment(param).name, {"devices", "on", "nodes"});
    });
    if (rest.size() < member.params.size() && member.state == "succeeded" && member.took->execution > 0s)
      alike[rest + Words{member.stage}].push_back(&member);
  }
  for (const auto& group : alike) {
    Seconds slowest{0};
    for (const MemberView* member : group.second) slowest = std::max(slowest, member->took->execution);
    for (MemberView* member : group.second) member->speedup = slowest / member->took->execution;
  }
}

// The trials that are compared with each other, by their stage.
template <class Members>
auto groups_of(Members& members) {
  std::vector<std::vector<decltype(&members.front())>> groups;
  std::map<std::string, std::size_t> places;
  for (auto& member : members) {
    if (member.params.empty()) continue;
    if (places.emplace(member.stage, groups.size()).second) groups.emplace_back();
    groups[places[member.stage]].push_back(&member);
  }
  return groups;
}

template <class Group>
Ranking ranking_of(const Group& trials) {
  // In a sweep whose budget is --max-time, none succeeds.
  const bool takes_limit = trials.front()->stage.empty() && !has(trials, true, &MemberView::has_succeeded);
  const auto as_contender = [&](const MemberView* trial) {
    return Contender{trial->metrics, takes_limit ? trial->state == "limit" : trial->has_succeeded};
  };
  return rank(each_of(trials, as_contender), trials.front()->metric);
}

void add_savings(const std::vector<MemberView*>& trials) {
  const auto whole = those_of(trials, [](const MemberView* trial) { return trial->state == "succeeded"; });
  Seconds mean{0};
  double mean_usd = 0;
  for (const MemberView* trial : whole) {
    mean += trial->took->execution / whole.size();
    mean_usd += trial->cost.value_or(0) / static_cast<double>(whole.size());
  }
  for (MemberView* trial : trials) {
    if (trial->state != "stopped" || whole.empty()) continue;
    trial->saved = std::max<Seconds>(mean - trial->took->execution, 0s);
    if (trial->cost) trial->saved_usd = std::max(mean_usd - *trial->cost, 0.0);
  }
}

std::string line_on_best(const std::vector<const MemberView*>& trials) {
  const Ranking ranking = ranking_of(trials);
  const std::string& metric = trials.front()->metric;
  if (!ranking.goal) {
    if (!has(trials, true, &MemberView::has_succeeded)) return {};
    if (has(trials, true, &MemberView::has_logged_goal))
      return "The trials are not ranked: the metric has ended as NaN in all of them.";
    if (ranking.names.empty() && metric.empty()) return {};
    const Problem why = why_unranked(ranking, metric);
    return fmt::format("The trials are not ranked: {}. {}", why.message, why.cure);
  }
  const auto best = std::ranges::find(trials, true, &MemberView::is_best);
  if (best == trials.end()) return {};
  return fmt::format("Best: {} ({}), with the {} {}, {:.5g}{}", (*best)->name, printable(join((*best)->params, " ")),
                     ranking.goal->better > 0 ? "highest" : "lowest", printable(ranking.goal->name),
                     (*best)->metrics.at(ranking.goal->name), metric.empty() ? ". --metric ranks by another" : "");
}

std::string line_on_savings(const std::vector<const MemberView*>& trials) {
  Seconds saved{0};
  Seconds used{0};
  double saved_usd = 0;
  for (const MemberView* trial : trials) {
    saved += trial->saved.value_or(0s);
    saved_usd += trial->saved_usd.value_or(0);
    if (trial->took) used += trial->took->execution;
  }
  if (saved == 0s) return {};
  return fmt::format(
      "Stopping {} early has saved about {} of {}{}",
      count_of(static_cast<std::size_t>(std::ranges::count(trials, "stopped", &MemberView::state)), "trial"),
      format_duration(saved), format_duration(saved + used), saved_usd > 0 ? ", and " + format_usd(saved_usd) : "");
}

// A number where it is one, so that 10 comes after 9.
using SortKey = std::pair<double, std::string>;

std::optional<SortKey> key_of(const MemberView& member, const std::string& name) {
  if (member.metrics.contains(name)) return SortKey(member.metrics.at(name), "");
  for (const std::string& param : member.params) {
    const Assignment pair = split_assignment(param);
    if (pair.name == name) return SortKey(parse_number(pair.value.value_or("")).value_or(0), pair.value.value_or(""));
  }
  if (name == "time" && member.took) return SortKey(member.took->execution.count(), "");
  if (name == "cost" && member.cost) return SortKey(*member.cost, "");
  return std::nullopt;
}

Words metric_names(const std::vector<MemberView>& members, Reader reader) {
  constexpr std::size_t kMostForPeople = 6;
  std::set<std::string> all;
  for (const MemberView& member : members) {
    for (const auto& metric : member.metrics) all.insert(metric.first);
  }
  Words names(all.begin(), all.end());
  const auto given = std::ranges::find_if(members, [](const MemberView& member) { return !member.metric.empty(); });
  return reader == Reader::kProgram ? names
                                    : names_to_show(names, given == members.end() ? "" : given->metric, kMostForPeople);
}

struct Column {
  std::string for_people;
  std::string for_programs;  // empty: they do not get it
  std::function<std::string(const MemberView&)> cell;
};

// What tells the members apart.
std::vector<Column> naming_columns(const std::vector<MemberView>& members) {
  const MemberView& first = members.front();
  if (first.params.empty() || !first.stage.empty()) {
    std::vector<Column> columns = {{"STAGE", "stage", &MemberView::name}, {"ON", "on", &MemberView::on}};
    if (!groups_of(members).empty())
      columns.push_back({"VALUES", "values", [](const MemberView& it) { return join(it.params, " "); }});
    return columns;
  }
  std::vector<Column> columns = {{"TRIAL", "trial", [](const MemberView& it) { return std::to_string(it.number); }}};
  for (std::size_t at = 0; at < first.params.size(); ++at) {
    const std::string name = split_assignment(first.params[at]).name;
    columns.push_back(
        {name, name, [at](const MemberView& it) { return split_assignment(it.params.at(at)).value.value_or(""); }});
  }
  return columns;
}

using Number = std::optional<double>;

Column number_column(const std::string& title, const std::string& key,
                     const std::function<Number(const MemberView&)>& get,
                     const std::function<std::string(double)>& for_a_person, Reader reader) {
  return {title, key, [=](const MemberView& member) -> std::string {
            const Number number = get(member);
            if (!number) return reader == Reader::kPerson ? "-" : "";
            return reader == Reader::kPerson ? for_a_person(*number) : fmt::format("{}", *number);
          }};
}

std::vector<Column> columns_for(const std::vector<MemberView>& members, Reader reader) {
  std::vector<Column> columns = naming_columns(members);
  const auto add = [&](const std::string& title, const std::string& key, const auto& get, const auto& for_a_person) {
    columns.push_back(number_column(title, key, get, for_a_person, reader));
  };
  const auto any = [&](const auto& holds) { return std::ranges::any_of(members, holds); };
  const auto as_span = [](double span) { return format_duration(Seconds(span)); };

  columns.push_back({"STATE", "state", &MemberView::state});
  if (any([](const MemberView& it) { return it.position && !it.has_succeeded; }))
    add(
        "STEP", "", [](auto& it) { return it.position ? Number(it.position->at) : Number(); },
        [](double at) { return fmt::format("{:.10g}", at); });
  for (const std::string& name : metric_names(members, reader))
    add(
        name, name, [name](auto& it) { return it.metrics.contains(name) ? Number(it.metrics.at(name)) : Number(); },
        [](double value) { return fmt::format("{:.5g}", value); });
  if (any([](const MemberView& it) { return !it.curve.empty(); })) columns.push_back({"CURVE", "", &MemberView::curve});
  add(
      "TIME", "seconds", [](auto& it) { return it.took ? Number(it.took->execution.count()) : Number(); }, as_span);
  add("COST", "cost_usd", &MemberView::cost, format_usd);
  if (any([](const MemberView& it) { return it.saved.has_value(); }))
    add(
        "SAVED", "saved_seconds", [](auto& it) { return it.saved ? Number(it.saved->count()) : Number(); }, as_span);
  if (any([](const MemberView& it) { return it.speedup.has_value(); }))
    add("SPEED-UP", "speedup", &MemberView::speedup, [](double ratio) { return fmt::format("{:.2f}x", ratio); });
  columns.push_back({"RUN", "id", [reader](const MemberView& it) {
                       return it.run_id.empty() && reader == Reader::kPerson ? "-" : it.run_id;
                     }});
  if (reader == Reader::kProgram)
    std::erase_if(columns, [](const Column& column) { return column.for_programs.empty(); });
  return columns;
}

}  // namespace

std::vector<MemberView> member_views(Ledger& ledger, const RunRecord& series, Detail detail) {
  std::vector<MemberView> members;
  for_each_member(ledger, series.id, [&](const Member& member) { members.push_back(view_of(ledger, member, detail)); });
  add_speedups(members);
  for (const std::vector<MemberView*>& trials : groups_of(members)) {
    add_savings(trials);
    if (const auto best = ranking_of(trials).best) trials[*best]->is_best = true;
  }
  return members;
}

void add_metrics(Ledger& ledger, MemberView& member) {
  constexpr std::size_t kCurveWidth = 10;
  const Curves curves = curves_of_run(ledger, member.run_id);
  member.metrics = last_values(curves);
  member.position = position_of(curves);
  const std::optional<Goal> goal = choose_goal(member.metric, names_in(curves));
  member.has_logged_goal = goal.has_value();
  if (goal) member.curve = sparkline(curves.at(goal->name), kCurveWidth);
}

std::optional<Goal> goal_of(const std::vector<MemberView>& members) {
  const auto groups = groups_of(members);
  return groups.empty() ? std::nullopt : ranking_of(groups.back()).goal;
}

Words verdict_lines(const std::vector<MemberView>& members) {
  Words lines;
  for (const auto& trials : groups_of(members)) append(lines, {line_on_best(trials), line_on_savings(trials)});
  std::erase(lines, "");
  return lines;
}

void sort_members(std::vector<MemberView>& members, const std::string& key) {
  const bool descends = key.starts_with('-');
  const std::string name = key.substr(descends ? 1 : 0);
  if (!is_one_of(name, {"time", "cost"}) &&
      std::ranges::none_of(members, [&](const MemberView& each) { return key_of(each, name).has_value(); })) {
    const Words known = metric_names(members, Reader::kProgram);
    throw Error(fmt::format("no trial has a metric or parameter {}", in_quotes(name)),
                suggest(name, known,
                        known.empty() ? "None has written metrics." : "There are: " + printable(join(known, ", "))));
  }
  std::ranges::stable_sort(members, [&](const MemberView& one, const MemberView& other) {
    const auto first = key_of(one, name);
    const auto second = key_of(other, name);
    if (!first || !second) return first && !second;
    return descends ? *second < *first : *first < *second;
  });
}

std::vector<Words> member_rows(const std::vector<MemberView>& members, Reader reader) {
  if (members.empty()) return {};
  const std::vector<Column> columns = columns_for(members, reader);
  std::vector<Words> rows = {each_of(columns, reader == Reader::kPerson ? &Column::for_people : &Column::for_programs)};
  for (const MemberView& member : members)
    rows.push_back(each_of(columns, [&](const Column& column) { return column.cell(member); }));
  return rows;
}

}  // namespace rrun::cli
