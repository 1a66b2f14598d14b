#include "cli/views/series_views.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/units.hpp"
#include "series/series_plan.hpp"

namespace rrun::cli {
namespace {

MemberView view_of(Ledger& ledger, const Member& member, Detail detail) {
  MemberView view{member.number, member.name, member.params, "pending"};
  view.on = member.job.on;
  view.results = member.job.results;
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
  if (detail == Detail::kMetrics) view.metrics = final_metrics(metric_files_of(ledger, view.run_id));
  return view;
}

void add_speedups(std::vector<MemberView>& members) {
  std::map<Words, std::vector<MemberView*>> alike;
  for (MemberView& member : members) {
    const Words rest = those_of(member.params, [](const std::string& param) {
      return !is_one_of(split_assignment(param).name, {"devices", "on", "nodes"});
    });
    if (rest.size() < member.params.size() && member.state == "succeeded" && member.took->execution > 0s)
      alike[rest].push_back(&member);
  }
  for (const auto& group : alike) {
    Seconds slowest{0};
    for (const MemberView* member : group.second) slowest = std::max(slowest, member->took->execution);
    for (MemberView* member : group.second) member->speedup = slowest / member->took->execution;
  }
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
  if (reader == Reader::kProgram) return names;
  if (!std::ranges::all_of(names, is_side_metric)) std::erase_if(names, is_side_metric);
  names.resize(std::min(names.size(), kMostForPeople));
  return names;
}

Words heading_of(const MemberView& first, const Words& metrics, bool has_speedups, Reader reader) {
  const auto title = [&](const char* person, const char* program) {
    return reader == Reader::kPerson ? person : program;
  };
  Words heading =
      first.params.empty() ? Words{title("STAGE", "stage"), title("ON", "on")} : Words{title("TRIAL", "trial")};
  for (const std::string& param : first.params) heading.push_back(split_assignment(param).name);
  append(heading,
         Words{title("STATE", "state")} + metrics + Words{title("TIME", "seconds"), title("COST", "cost_usd")});
  if (has_speedups) heading.emplace_back(title("SPEED-UP", "speedup"));
  heading.emplace_back(title("RUN", "id"));
  return heading;
}

}  // namespace

std::vector<MemberView> member_views(Ledger& ledger, const RunRecord& series, Detail detail) {
  std::vector<MemberView> members;
  for_each_member(ledger, series.id, [&](const Member& member) { members.push_back(view_of(ledger, member, detail)); });
  add_speedups(members);
  return members;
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
  const bool for_people = reader == Reader::kPerson;
  const bool are_trials = !members.front().params.empty();
  const bool has_speedups =
      std::ranges::any_of(members, [](const MemberView& member) { return member.speedup.has_value(); });
  const Words metrics = metric_names(members, reader);
  const char* nothing = for_people ? "-" : "";
  const auto cell = [&](std::optional<double> number, const auto& for_a_person) -> std::string {
    if (!number) return nothing;
    return for_people ? for_a_person(*number) : fmt::format("{}", *number);
  };
  std::vector<Words> rows = {heading_of(members.front(), metrics, has_speedups, reader)};
  for (const MemberView& member : members) {
    Words& row = rows.emplace_back(Words{are_trials ? std::to_string(member.number) : member.name});
    for (const std::string& param : member.params) row.push_back(split_assignment(param).value.value_or(""));
    if (!are_trials) row.push_back(member.on);
    row.push_back(member.state);
    for (const std::string& name : metrics) {
      const auto value = member.metrics.contains(name) ? std::optional(member.metrics.at(name)) : std::nullopt;
      row.push_back(cell(value, [](double number) { return fmt::format("{:.5g}", number); }));
    }
    row.push_back(cell(member.took ? std::optional(member.took->execution.count()) : std::nullopt,
                       [](double span) { return format_duration(Seconds(span)); }));
    row.push_back(cell(member.cost, format_usd));
    if (has_speedups) row.push_back(cell(member.speedup, [](double ratio) { return fmt::format("{:.2f}x", ratio); }));
    row.push_back(member.run_id.empty() ? nothing : member.run_id);
  }
  return rows;
}

}  // namespace rrun::cli
