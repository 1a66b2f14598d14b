#include <fcntl.h>

#include "analysis/run_metrics.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "cleanup/elsewhere.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/series_screen.hpp"
#include "cli/report/report_data.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/metric_views.hpp"
#include "cli/views/text_views.hpp"
#include "cli/views/what_ran.hpp"
#include "job/values.hpp"
#include "supervise/session/shared_records.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun::cli {
namespace {

constexpr std::uint64_t kLargestJsonLog = 64 * kMiB;

void keep_for_json(std::string& text, std::string_view bytes) {
  if (text.append(bytes).size() > kLargestJsonLog) {
    throw Error(fmt::format("the output is over the {} that --json takes", format_size(kLargestJsonLog)),
                "Leave --json out.");
  }
}

// In JSON a `<` can only be inside a string. Escaped, no text of a job can end the element that holds the data.
std::string report_html(const std::string& data) {
  return replace_all(report_template(), "@DATA@", replace_all(data, "<", "\\u003c"));
}

// Not among the results, where it would pass for a file that the job wrote, nor where the next launch would send it.
fs::path default_report_path(const std::vector<RunView>& views) {
  constexpr std::size_t kMostNamed = 5;
  const RunRecord& run = views.front().run;
  const Words ids =
      each_of(std::span(views).first(std::min(views.size(), kMostNamed)), [](auto& view) { return view.run.id; });
  const fs::path folder = fs::path(run.job.results).parent_path();
  const bool ignores_itself = folder.filename() == "rrun-results" && fs::is_directory(folder);
  return (ignores_itself ? folder : fs::current_path()) / fmt::format("report-{}.html", join(ids, "-"));
}

// An account that cannot be searched matters only if there is nothing else to show.
std::vector<RunView> runs_of_other_computers(Context& context, bool warns) {
  Discovery discovery = context.glance_if_set_up();
  std::vector<RunView> views;
  try {
    for (const auto& [run, machine] : runs_in_outline(context.ledger(), discovery, context.cancel_check()))
      views.push_back({run, machine, false, context.ledger().home().run(run.id)});
  } catch (const Error& error) {
    discovery.problems.push_back({error.what()});
  }
  if (warns && !discovery.problems.empty())
    context.display().warn("Your account could not be searched: " + discovery.problems.front().message);
  return views;
}

// A few at a time, as there may be a hundred thousand, and `take` may wait for a reader.
void for_each_view(Ledger& ledger, std::span<const std::string> ids, const std::function<void(const RunView&)>& take) {
  constexpr std::size_t kAtOnce = 64;
  while (!ids.empty()) {
    const auto some = ids.first(std::min(ids.size(), kAtOnce));
    std::vector<RunView> views;
    ledger.while_reading(
        [&] { views = each_of(some, [&](const std::string& id) { return RunView::of(ledger, id); }); });
    std::ranges::for_each(views, take);
    ids = ids.subspan(some.size());
  }
}

RunRecord run_to_report(Context& context, const std::string& reference) {
  if (!context.invocation().is_given("--store")) return context.named_run(reference);
  const std::optional<RunRecord> run = context.ledger_to_read().find_run(reference);
  if (!run) throw Error("the store has no run " + in_quotes(reference), "`rrun ls` with that --store lists them.");
  read_for_report(context.ledger_to_read(), *run, context.cancel_check());
  return *run;
}

}  // namespace

int ls_command(Context& context) {
  constexpr int kMostListed = 50;
  Ledger& ledger = context.ledger_to_read();
  const bool is_shared = context.invocation().is_given("--store");
  const bool lists_all = context.invocation().is_on("--all");
  // A program gets every run, since it cannot be told that there are more.
  const bool is_cut = !lists_all && !context.wants_json();
  Words ids = is_cut ? ledger.newest_run_ids(kMostListed) : ledger.run_ids();
  std::map<std::string, Instant> created_at;
  for (const std::string& id : is_shared ? ids : Words()) created_at[id] = ledger.run(id).life.created_at;
  if (is_shared) std::ranges::stable_sort(ids, {}, [&](const std::string& id) { return created_at[id]; });
  const std::vector<RunView> others =
      is_shared ? std::vector<RunView>() : runs_of_other_computers(context, ids.empty());

  JsonList list(print);
  std::vector<Words> rows;
  Words waiting;
  const auto take = [&](const RunView& view) {
    context.wants_json() ? list.add(view) : rows.push_back(row_of_run(view, is_shared));
    if (view.waits_for_this_computer()) waiting.push_back(view.run.id);
  };
  for_each_view(ledger, ids, [&](const RunView& view) {
    if (view.run.series_id.empty() || (lists_all && !view.run.is_helper())) take(view);
  });
  if (is_cut && rows.size() >= kMostListed) context.display().note("These are the newest; --all lists every run");
  std::ranges::for_each(others, take);
  context.wants_json() ? list.close() : print(runs_table(std::move(rows), is_shared));
  for (const std::string& id : waiting)
    context.display().warn(fmt::format("Run {0} is waiting for this computer. `rrun attach {0}` lets it go on.", id));
  return 0;
}

int show_command(Context& context) {
  const RunView view = RunView::of(context.ledger(), context.named_run().id);
  const std::string order = context.invocation().value("--sort");
  const bool wants_csv = context.wants_csv();
  if (!view.run.is_series() && (wants_csv || !order.empty()))
    throw Error("--sort and --csv are for sweeps and pipelines", "Leave them out.");
  if (view.run.is_series() && context.invocation().is_on("--all"))
    throw Error("--all is for one job", "Name one of the runs that `rrun show` lists.");
  std::vector<MemberView> members = member_views(context.ledger(), view.run, Detail::kMetrics);
  if (!order.empty()) sort_members(members, order);
  if (context.wants_json() || wants_csv) {
    print(wants_csv ? format_csv(member_rows(members, Reader::kProgram)) : run_json(context.ledger(), view, members));
  } else {
    print(run_details(view) + (members.empty() ? "" : "\n" + format_table(member_rows(members, Reader::kPerson))));
    for (const std::string& line : verdict_lines(members)) print(line + "\n");
    const std::string metrics = metrics_text(curves_of_run(context.ledger(), view.run.id), view.run.job.metric, 30);
    if (!metrics.empty()) print("\n" + metrics);
    if (context.invocation().is_on("--all")) print(what_ran_text(view));
  }
  return 0;
}

int logs_command(Context& context) {
  context.adopt_from_store();
  const RunRecord run = context.named_run();
  const RunFiles files = context.ledger().home().run(run.id);
  if (!path_exists(files.root)) throw Error(fmt::format("the logs of run {} were deleted", run.id));
  std::string stdout_text;
  std::string stderr_text;
  Audience audience{context.audience(Context::Shows::kEverything, context.cancel_check()).output};
  if (const std::string lines = context.invocation().value("--tail"); !lines.empty())
    audience.last_lines = checked::count(lines, 0, 1'000'000'000);
  if (context.wants_json()) {
    audience.output = [&](Stream stream, std::string_view bytes) {
      keep_for_json(stream == Stream::kStdout ? stdout_text : stderr_text, bytes);
    };
  }
  for (const std::string& id : context.ledger().node_ids(run.id))
    bring_from_store(context.ledger(), id, Portion::kLogs, context.cancel_check());
  Follower follower(context.ledger(), context.ledger().node_ids(run.id), audience);
  if (run.is_series()) {
    MembersTail members(context.ledger(), run.id, audience, [&](const Member& member) {
      context.display().note(fmt::format("{} {}", member.name, printable(join(member.params, " "))));
    });
    if (context.invocation().is_on("--follow"))
      follower.follow_to(Stage::kEnded, context.cancel_check(), [&] { members.catch_up(false); });
    members.catch_up(true);
  } else if (context.invocation().is_on("--follow")) {
    follower.follow_to(Stage::kEnded, context.cancel_check());
  } else {
    follower.catch_up();
  }
  if (!context.invocation().is_on("--follow") && run.life.stage < Stage::kEnded &&
      !is_supervised(context.ledger().home().run(run.supervised_id())))
    context.display().warn(fmt::format("More output may be on the machine. `rrun logs -f {}` gets it.", run.id));
  if (context.wants_json()) print(logs_json(run.id, stdout_text, stderr_text));
  return 0;
}

int report_command(Context& context) {
  const Words references = Words{context.invocation().operand} + context.invocation().further_operands;
  const std::vector<RunView> views = each_of(references, [&](const std::string& reference) {
    const std::string id = run_to_report(context, reference).id;
    return RunView::of(context.ledger_to_read(), id);
  });
  const std::string out = context.invocation().value("--out");
  if (context.wants_json() && out == "-") throw Error("--json and --out - would both use stdout", "Leave one out.");
  const std::string data = views.size() == 1 ? report_data(context.ledger_to_read(), views.front())
                                             : comparison_data(context.ledger_to_read(), views);
  if (out == "-") {
    print(report_html(data));
  } else if (!out.empty() || !context.wants_json()) {
    const fs::path path = out.empty() ? default_report_path(views) : resolve_path(out, ".");
    write_users_file(path, report_html(data), O_TRUNC);
    if (!context.wants_json()) print(path.native() + "\n");
  }
  if (context.wants_json()) print(data + "\n");
  return 0;
}

}  // namespace rrun::cli
