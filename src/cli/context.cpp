#include "cli/context.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/signals.hpp"
#include "base/units.hpp"
#include "cli/json_views.hpp"
#include "job/target.hpp"
#include "ledger/nodes.hpp"
#include "run/housekeeping.hpp"

namespace rrun::cli {

void Context::begin(const Invocation& invocation) {
  invocation_ = invocation;
  display_.set_quiet(invocation.is_on("--quiet"));
  if (const std::string path = invocation.value("--events"); !path.empty()) open_events_file(path);
}

SearchScope Context::search_scope() const {
  return {invocation_.value("--region"), invocation_.value("--profile"), invocation_.is_on("--all-regions")};
}

Ledger& Context::ledger() {
  if (!ledger_) refresh_unattended_runs(ledger_.emplace(Home::from_environment()));
  return *ledger_;
}

RunRecord Context::named_run() {
  if (auto run = ledger().find_run(invocation_.operand)) return combine_nodes(ledger().nodes(run->id));
  Words names;
  for (const RunRecord& run : ledger().runs()) names.push_back(run.job.name);
  throw Error(names.empty() && invocation_.operand == "last" ? "there are no runs yet"
                                                             : "there is no run " + in_quotes(invocation_.operand),
              suggest(invocation_.operand, names,
                      "`rrun ls` lists the runs of this computer, `rrun machines` those of your account."));
}

Checkpoint Context::checkpoint() {
  return [this, own_thread = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == own_thread) display_.tick();
    if (interruptions() > 0) throw Cancelled();
  };
}

Audience Context::audience(Shows shows, const Checkpoint& checkpoint) {
  Audience audience{.event = [this, shows](const Event& event, std::string_view line) {
    write_event(line);
    if (shows != Shows::kNothing) display_.show(event);
  }};
  if (shows == Shows::kEverything) {
    audience.output = [this, checkpoint, keeps_stdout = !wants_json()](Stream stream, std::string_view bytes) {
      display_.job_output(stream == Stream::kStdout && keeps_stdout ? STDOUT_FILENO : STDERR_FILENO, bytes, checkpoint);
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
  for (const RunRecord& run : ledger_->unsettled_runs()) {
    const MachineRecord machine = ledger_->machine(run.machine_id);
    if (run.life.parked && is_ec2(run.job.on)) {
      display_.warn(fmt::format(
          "Run {0} is parked with its results, and its disk costs {1} a day. "
          "`rrun fetch {0}` collects them; `rrun down {0}` deletes them.",
          ledger_->has_run(run.visible_id()) ? run.visible_id() : run.id, format_usd(machine.plan.disk_hourly() * 24)));
    } else if (run.needs_credentials && run.life.stage < Stage::kCollected) {
      display_.warn(fmt::format(
          "Run {0} is out of touch, and may have parked. With fresh AWS credentials: rrun attach {0}", run.id));
    } else if (run.life.stage == Stage::kCollected && run.trouble && !machine.instance.id.empty()) {
      display_.warn(
          fmt::format("Instance {} of run {} may still be billing. `rrun gc` ends it.", machine.instance.id, run.id));
    }
  }
} catch (const Error&) {
  // The command has said what is wrong with the ledger.
}

}  // namespace rrun::cli
