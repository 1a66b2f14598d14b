#include "cli/context/context.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "cleanup/elsewhere.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/views/json_views.hpp"
#include "control/launch.hpp"
#include "job/input.hpp"
#include "request/request.hpp"
#include "supervise/session/shared_records.hpp"
#include "supervise/session/stored_results.hpp"
#include "target/registry.hpp"

namespace rrun::cli {
namespace {

std::string id_to_fetch_by(const RunRecord& run, Ledger& ledger) {
  if (!run.series_id.empty()) return run.series_id;
  return ledger.has_run(run.visible_id()) ? run.visible_id() : run.id;
}

}  // namespace

void Context::begin(const Invocation& invocation) {
  invocation_ = invocation;
  display_.set_quiet(invocation.is_on("--quiet"));
  if (const std::string path = invocation.value("--events"); !path.empty()) open_events_file(path);
}

// Where the user's launches go by default. A config file that is amiss must not keep anyone from ending a machine.
SearchScope Context::search_scope() {
  SearchScope scope{invocation_.value("--region"), invocation_.value("--profile"), invocation_.is_on("--all-regions")};
  try {
    for (const Setting& setting : with_named_target(users_own_settings())) {
      if (setting.key == "profile" && invocation_.value("--profile").empty()) scope.profile = setting.value;
      if (setting.key == "context") scope.context = setting.value;
      if (setting.key == "namespace") scope.name_space = setting.value;
      if (setting.key == "region" && invocation_.value("--region").empty())
        append(scope.also_regions, split(setting.value, ','));
    }
  } catch (const std::exception& failure) {
    display_.warn(failure.what());
  }
  scope.all_owners = invocation_.is_on("--all-owners");
  for (const auto& [flag, value] : {std::pair("--context", &scope.context), {"--namespace", &scope.name_space}}) {
    if (!invocation_.value(flag).empty()) *value = invocation_.value(flag);
  }
  return scope;
}

Ledger& Context::ledger() {
  if (!ledger_) refresh_unattended_runs(ledger_.emplace(Home::from_environment()));
  return *ledger_;
}

Ledger& Context::ledger_to_read() {
  const std::string store = invocation_.value("--store");
  if (store.empty()) return ledger();
  if (shared_ledger_) return *shared_ledger_;
  const std::string url = store_url();
  read_shared_records(shared_ledger_.emplace(Home{shared_home_.emplace().path()}), url, cloud_options(),
                      cancel_check());
  return *shared_ledger_;
}

CloudOptions Context::cloud_options() {
  const SearchScope scope = search_scope();
  return {scope.also_regions.empty() ? scope.region : scope.also_regions.front(), scope.profile};
}

std::string Context::store_url() {
  const std::string store = invocation_.value("--store");
  return resolved_store(store == kOwnStore ? store : checked_s3_url(store), cloud_options(), cancel_check());
}

Discovery Context::glance(Seconds patience, bool is_for_listing) {
  SearchScope scope = search_scope();
  scope.is_glance = true;
  scope.is_for_listing = is_for_listing;
  return discover_with_ledger(ledger(), scope, [check = cancel_check(), give_up_at = now() + patience] {
    check();
    if (now() > give_up_at) throw Error("it does not answer in time");
  });
}

Discovery Context::glance_if_set_up() {
  const bool has_any = std::ranges::any_of(all_backends(), [](const auto& backend) { return backend->is_set_up(); });
  const SearchScope scope = search_scope();
  return has_any || !scope.context.empty() || !scope.name_space.empty() ? glance(5s, true) : Discovery();
}

RunRecord Context::named_run(const std::string& reference) {
  std::optional<RunRecord> run = ledger().find_run(reference);
  if (run && run->kind == RunKind::kController) run = ledger().run(run->series_id);
  // What a visitor has lost sight of may have been relaunched.
  if (!run || (run->sharing.standing == Standing::kVisitor && is_known_only_elsewhere(run->life.outcome) &&
               !invocation_.is_given("--store"))) {
    const Discovery discovery = glance();
    const std::string& name = run ? run->root_id() : reference;
    if (!machines_named(discovery, name).empty()) {
      const std::string id = visit(ledger(), discovery, name, cancel_check());
      run = ledger().run(run ? run->id : id);
    }
    for (const Problem& problem : run ? std::vector<Problem>() : discovery.problems)
      display_.warn("Your account could not be searched: " + problem.message);
  }
  if (run) return ledger().whole_run(run->id);
  const Words names = each_of(ledger().run_ids(), [this](const std::string& id) { return ledger().run(id).job.name; });
  throw Error(
      names.empty() && reference == "last" ? "there are no runs yet" : "there is no run " + in_quotes(reference),
      suggest(reference, names,
              "`rrun ls` lists your runs, and `rrun machines --all-regions` those of other regions."));
}

std::optional<bool> Context::ask_to_go_on() {
  if (invocation_.is_on("--yes")) return true;
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0) return std::nullopt;
  print_to_stderr("Go on? [y/N] ");
  while (!wait_until_ready(STDIN_FILENO, POLLIN, kCancelCheckInterval)) cancel_check()();
  std::string answer;
  read_some(STDIN_FILENO, answer, kKiB);
  return is_one_of(to_lower(trim(answer)), {"y", "yes"});
}

bool Context::wants_csv() const {
  if (invocation_.is_on("--csv") && wants_json()) throw Error("--csv and --json contradict", "Give only one.");
  return invocation_.is_on("--csv");
}

// Only a run that is not found by its id needs the records of all.
RunRecord Context::stored_run(const std::string& reference) try {
  return find_in_store(store_url(), reference, cloud_options(), cancel_check());
} catch (const Error&) {
  const std::optional<RunRecord> listed = ledger_to_read().find_run(reference);
  if (!listed || (listed->id == reference && !listed->is_series())) throw;
  if (!listed->is_series()) return find_in_store(store_url(), listed->id, cloud_options(), cancel_check());
  Words ids;
  for_each_member(ledger_to_read(), listed->id, [&](const Member& member) {
    if (!member.run_id.empty()) ids.push_back(member.run_id);
  });
  throw Error(fmt::format("run {} has several jobs, and the store keeps each by itself", listed->id),
              "Name one of them: " + join(ids, " "));
}

bool Context::adopt_from_store() {
  if (!invocation_.is_given("--store")) return false;
  const std::optional<RunRecord> known = ledger().find_run(invocation_.operand);
  if (known && (known->life.stage != Stage::kSettled || !is_known_only_elsewhere(known->life.outcome))) return false;
  RunRecord run = stored_run(known ? known->id : invocation_.operand);
  if (!known && ledger().has_run(run.id)) return false;
  run.job.results = known ? known->job.results : default_results_folder(run.id).native();
  run.life.stage = Stage::kSettled;
  run.sharing.standing = Standing::kVisitor;
  make_private_folder(ledger().home().run(run.id).root);
  if (!known) ledger().put(without_machine(run));
  ledger().update_run(run.id, [&](RunRecord& changed) {
    changed.life = run.life;
    changed.attempt.number = run.attempt.number;
    changed.totals = run.totals;
    changed.job.store = run.job.store;
  });
  return true;
}

CancelCheck Context::cancel_check() {
  return [this, own_thread = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == own_thread) display_.tick();
    if (interruptions() > 0) throw Cancelled();
  };
}

Audience Context::audience(Shows shows, const CancelCheck& cancel_check) {
  shows_ = shows;
  Audience audience{.event = [this, shows](const Event& event, std::string_view line) {
    write_event(line);
    if (shows != Shows::kNothing) display_.show(event);
  }};
  if (shows == Shows::kEverything) {
    audience.output = [this, cancel_check, keeps_stdout = !wants_json()](Stream stream, std::string_view bytes) {
      display_.job_output(stream == Stream::kStdout && keeps_stdout ? STDOUT_FILENO : STDERR_FILENO, bytes,
                          cancel_check);
    };
  }
  return audience;
}

void Context::open_events_file(const std::string& path) {
  if (!events_file_) events_file_ = open_file(resolve_path(path, "."), O_WRONLY | O_CREAT | O_TRUNC);
}

void Context::write_event(std::string_view line) try {
  if (events_file_) write_all(events_file_.get(), fmt::format("{}\n", line), "the events file");
} catch (const Error& error) {
  events_file_.close();
  display_.warn(error.what());
}

void Context::report(const Error& error) {
  display_.error(error.what(), error.cure());
  write_event(error_event(error));
}

void Context::remind_of_parked_machines() try {
  if (!ledger_) return;
  const auto cost_of_disk = [](double daily_usd) {
    return daily_usd > 0 ? fmt::format("its disk costs {} a day", format_usd(daily_usd)) : "keeps its volume";
  };
  std::map<std::string, double> parked_daily_usd;  // by the run that users know
  for (const RunRecord& run : ledger_->unsettled_runs()) {
    const MachineRecord machine = ledger_->machine(run.machine_id);
    const bool has_disk =
        run.life.parked && !run.controller.is_there && traits_of(run.job).can_park && !run.job.cloud.spot;
    const std::string daily = format_usd(machine.plan.disk_hourly() * 24);
    if (has_disk && run.kind == RunKind::kDev) {
      display_.warn(
          fmt::format("The dev machine {} is parked, and {}. `rrun dev` resumes it{}; `rrun down {}` deletes it.",
                      run.job.name, cost_of_disk(machine.plan.disk_hourly() * 24),
                      run.is_launched_here() ? "" : " on the computer that started it", run.id));
    } else if (run.life.stage == Stage::kCollected && run.totals.only_in_store && machine.instance.is_stopped()) {
      display_.warn(fmt::format("Run {} is in its store, and its parked disk still costs {} a day. `rrun gc` ends it.",
                                run.id, daily));
    } else if (has_disk) {
      parked_daily_usd[id_to_fetch_by(run, *ledger_)] += machine.plan.disk_hourly() * 24;
    } else if (run.health.needs_credentials && run.life.stage < Stage::kCollected && run.series_id.empty()) {
      display_.warn(
          fmt::format("Run {0} is out of touch, and may have parked. With fresh {1} credentials: rrun attach {0}",
                      run.id, traits_of(run.job).cloud));
    } else if (run.life.stage == Stage::kCollected && (run.health.stall_reason || run.health.setback) &&
               !machine.instance.id.empty()) {
      display_.warn(
          fmt::format("Instance {} of run {} may still be billing. `rrun gc` ends it.", machine.instance.id, run.id));
    }
  }
  for (const auto& [id, usd] : parked_daily_usd) {
    display_.warn(
        fmt::format("Run {0} is parked with its results, and {1}. "
                    "`rrun fetch {0}` collects them; `rrun down {0}` deletes them.",
                    id, cost_of_disk(usd)));
  }
} catch (const Error&) {
  // The command has said what is wrong with the ledger.
}

}  // namespace rrun::cli
