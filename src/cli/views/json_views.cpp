#include "cli/views/json_views.hpp"

#include "analysis/run_metrics.hpp"
#include "base/units.hpp"
#include "cli/views/json_fields.hpp"
#include "cli/views/metric_views.hpp"

namespace rrun::cli {
namespace {

using as_json::dollars;
using as_json::or_null;
using as_json::seconds;
using Object = OrderedJson;

std::string document(const Object& value) { return to_json_text(value, 2) + "\n"; }

// These two spell a long array as `document` would, which needs many times its size in memory.
std::string as_item(const Object& value, bool is_first) {
  return (is_first ? "[\n  " : ",\n  ") + replace_all(to_json_text(value, 2), "\n", "\n  ");
}

const char* end_of_array(bool is_empty) { return is_empty ? "[]\n" : "\n]\n"; }

Object series_plan_object(const SeriesPlan& plan) {
  const Object members = each_of(plan.members, [](const Member& member) -> Object {
    return {{"number", member.number},
            {"name", member.name},
            {"params", as_json::params(member.params)},
            {"on", member.job.on},
            {"command", describe_command(member.job)}};
  });
  const Job& job = plan.run.job;
  return {{"name", job.name},
          {"on", job.on},
          {"command", job.script},
          {"image", Object()},
          {"hourly_usd", Object()},
          {"worst_cost_usd", dollars(plan.worst_cost)},
          {"max_cost", dollars(job.limits.max_cost)},
          {plan.run.kind == RunKind::kSweep ? "trials" : "stages", members}};
}

Object gc_object(const GcReport::Item& item) { return {{"id", item.id}, {"what", item.what}}; }

std::string plan_event_of(const Object& plan) {
  return to_json_text(Object{{"type", "plan"}, {"time", seconds(now().time_since_epoch())}, {"plan", plan}});
}

}  // namespace

std::string run_json(Ledger& ledger, const RunView& view, const std::vector<MemberView>& members) {
  Object object = object_of(run_fields(), view);
  object.update(metric_fields(curves_of_run(ledger, view.run.id)));
  if (const std::optional<Goal> goal = goal_of(members))
    object["ranked_by"] = {{"name", goal->name}, {"better", goal->better > 0 ? "max" : "min"}};
  for (const MemberView& member : members)
    object[view.run.kind == RunKind::kSweep ? "trials" : "stages"].push_back(object_of(member_fields(), member));
  return document(object);
}

std::string dev_json(const RunView& view, const std::string& jupyter_url, const std::string& ssh_name) {
  Object object = object_of(run_fields(), view);
  object["jupyter_url"] = or_null(jupyter_url);
  object["ssh_name"] = or_null(ssh_name);
  return document(object);
}

std::string offers_json(const std::vector<Offer>& offers) { return document(array_of(offer_fields(), offers)); }

std::string costs_json(const std::vector<CostRow>& rows) {
  std::string text;
  for (const CostRow& row : rows) text += as_item(object_of(cost_fields(), row), text.empty());
  return text + end_of_array(rows.empty());
}

std::string series_plan_json(const SeriesPlan& plan) { return document(series_plan_object(plan)); }

std::string plan_event(const SeriesPlan& plan) { return plan_event_of(series_plan_object(plan)); }

void JsonList::add(const RunView& view) {
  unwritten_ += as_item(object_of(run_fields(), view), std::exchange(is_empty_, false));
  if (unwritten_.size() > 64 * kKiB) write_(std::exchange(unwritten_, {}));
}

void JsonList::close() { write_(unwritten_ + end_of_array(is_empty_)); }

std::string plan_json(const LaunchPlan& plan) { return document(object_of(plan_fields(), plan)); }

std::string machines_json(const std::vector<MachineView>& machines) {
  return document(array_of(machine_fields(), machines));
}

std::string gc_json(const GcReport& report) {
  return document({{"cleaned", each_of(report.cleaned, gc_object)},
                   {"kept", each_of(report.kept, gc_object)},
                   {"failed", each_of(report.failed, gc_object)}});
}

std::string logs_json(const std::string& run_id, const std::string& stdout_text, const std::string& stderr_text) {
  return document({{"id", run_id}, {"stdout", stdout_text}, {"stderr", stderr_text}});
}

std::string checks_json(const std::vector<Check>& checks) { return document(array_of(check_fields(), checks)); }

std::string path_json(const std::string& path) { return document({{"path", path}}); }

std::string run_event(const std::string& type, const RunView& view) {
  return to_json_text(Object{{"type", type},
                             {"run", view.run.id},
                             {"time", seconds(now().time_since_epoch())},
                             {"record", object_of(run_fields(), view)}});
}

std::string plan_event(const LaunchPlan& plan) { return plan_event_of(object_of(plan_fields(), plan)); }

std::string error_event(const Error& error) {
  return to_json_text(Object{{"type", "error"},
                             {"time", seconds(now().time_since_epoch())},
                             {"message", mask_tokens(error.what())},
                             {"cure", error.cure()}});
}

}  // namespace rrun::cli
