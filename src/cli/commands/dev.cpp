#include <set>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/following.hpp"
#include "cli/context/invocation.hpp"
#include "cli/context/keyboard.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/plan_views.hpp"
#include "control/requests.hpp"
#include "http/http.hpp"
#include "ledger/record_codec.hpp"
#include "request/request.hpp"
#include "supervise/steps/dev.hpp"
#include "wire/names.hpp"

namespace rrun::cli {
namespace {

bool is_live_dev_machine(const RunRecord& run) {
  return run.kind == RunKind::kDev && run.life.stage < Stage::kEnded && run.is_launched_here();
}

std::optional<RunRecord> find_dev_machine(Ledger& ledger, const Job& job, bool by_name) {
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (!is_live_dev_machine(run)) continue;
    if (by_name ? run.job.name == job.name : run.job.source == job.source) return run;
  }
  return std::nullopt;
}

Job with_flag(const Job& job, const Setting& flag) {
  LaunchRequest changed{job};
  find_option(flag.key)->apply(changed, flag);
  return changed.job;
}

// Equal for jobs that would make the same machine.
std::string comparable(Job job) {
  for (Words* list :
       {&job.env, &job.secrets, &job.excludes, &job.docker_args, &job.inputs, &job.ports, &job.cloud.tags}) {
    const std::set<std::string> distinct(list->begin(), list->end());
    list->assign(distinct.begin(), distinct.end());
  }
  return encode_record(job);
}

// Ports and JupyterLab can be added at any time, and limits can change when the machine is resumed. Nothing else can.
void apply_flags(RunRecord& run, const Settings& settings) {
  for (const Setting& flag : settings) {
    if (flag.from_file || find_option(flag.key) == nullptr) continue;
    const Job changed = with_flag(run.job, flag);
    if (flag.key == "notify" ? run.life.parked : comparable(changed) == comparable(run.job)) continue;
    if (flag.key == "on" && !run.life.parked && traits_of(run.job).can_park && traits_of(changed).can_park)
      throw Error(fmt::format("the dev machine {} is running as {}", run.job.name, run.job.on),
                  "To change its type with --on, park it first: rrun dev --park");
    if (flag.key != "port" && !(run.life.parked && is_one_of(flag.key, {"max_time", "max_cost", "idle_timeout"}))) {
      throw Error(
          fmt::format("the dev machine {} exists already, and was not started with this {}", run.job.name, flag.origin),
          fmt::format(
              "Leave that option out, end the machine with `rrun cancel {}`, or start a second one with --name.",
              run.id));
    }
    run.job = changed;
  }
  if (run.life.parked && !is_port_free(run.dev.jupyter_port)) run.dev.jupyter_port = find_free_port();
}

// While no supervisor is at work, since one would hold on to the old plan.
void change_type(Context& context, const RunRecord& found, const Settings& settings) {
  Job job = found.job;
  for (const Setting& flag : settings) {
    if (!flag.from_file && is_one_of(flag.key, {"on", "max_cost"})) job = with_flag(job, flag);
  }
  const Backend& backend = backend_for(found.job.on);
  if (job.on == found.job.on || !found.life.parked || !backend.traits().can_park || &backend_for(job.on) != &backend)
    return;
  Ledger& ledger = context.ledger();
  Fd lock;
  while (!(lock = file_lock::try_acquire(ledger.home().run(found.id).supervisor_lock()))) {
    if (!ledger.run(found.id).life.parked) return;
    pause(50ms, context.cancel_check());
  }
  RunRecord run = ledger.run(found.id);
  run.job = job;
  const Proposal next =
      backend.plan_as_other_type(run, ledger.machine(run.machine_id), {ledger.home(), context.cancel_check()});
  ledger.atomically([&] {
    ledger.update_machine(run.machine_id, [&](MachineRecord& machine) { machine = next.machine; });
    ledger.update_run(run.id, [&](RunRecord& changed) {
      changed.job.on = job.on;
      apply_flags(changed, settings);  // so that nothing changes if one of them is refused
    });
  });
  for (const std::string& line : next.description) context.display().note(line);
  for (const std::string& warning : next.warnings) context.display().warn(warning);
}

// `ssh NAME` must lead to one machine. Two folders here may have the same name, so the second gets a number. The same
// name on another computer is most likely the same project.
std::string free_name(Context& context, const Job& job) {
  const auto same = [](const std::string& name) { return to_lower(ssh_name(name)); };
  std::map<std::string, std::string> elsewhere;  // run ids, by name
  const SearchScope scope{
      .profile = job.cloud.profile, .also_regions = split(job.cloud.region, ','), .is_glance = true};
  const Discovery discovery = traits_of(job).is_acquired ? backend_for(job.on).discover(scope, context.cancel_check())
                                                         : context.glance_if_set_up();
  for (const FoundMachine& found : discovery.machines) {
    if (found.kind == RunKind::kDev && !found.instance.is_ended()) elsewhere[same(found.name)] = found.lead_id;
  }
  Words taken;
  for (const RunRecord& run : context.ledger().unsettled_runs()) {
    if (is_live_dev_machine(run)) taken.push_back(same(run.job.name));
  }
  if (elsewhere.contains(same(job.name)) && !has(taken, same(job.name))) {
    throw Error(fmt::format("you have a dev machine {} already, from another computer", in_quotes(job.name)),
                fmt::format("Only that one shares a folder with it. Here `rrun ssh {0}` enters it, `rrun cancel {0}` "
                            "ends it, and another --name starts a second.",
                            elsewhere[same(job.name)]));
  }
  std::string name = job.name;
  for (int number = 2; has(taken, same(name)) || elsewhere.contains(same(name)); ++number)
    name = fmt::format("{}-{}", job.name, number);
  return name;
}

Follower follow_from_now(Context& context, const std::string& run_id) {
  Follower follower(context.ledger(), {run_id}, context.audience(Context::Shows::kEvents, context.cancel_check()));
  follower.skip_past_events();
  return follower;
}

std::string jupyter_url(const Home& home, const RunRecord& run) {
  if (!run.job.jupyter) return {};
  return fmt::format("http://127.0.0.1:{}/lab?token={}", run.dev.jupyter_port, jupyter_token(home.run(run.id)));
}

RunRecord wait_until_set_up(Follower& follower, const CancelCheck& cancel_check) {
  const auto is_decided = [](const RunRecord& run) {
    return run.life.stage > Stage::kRunning || run.life.parked ||
           (run.life.stage == Stage::kRunning && run.dev.is_set_up);
  };
  return follower.follow_until(is_decided, cancel_check);
}

RunRecord wait_for_jupyter(Follower& follower, const CancelCheck& cancel_check) {
  Http http;
  const Instant give_up_at = now() + 15min;
  const auto is_decided = [&](const RunRecord& run) {
    if (!run.job.jupyter || run.life.stage > Stage::kRunning || run.life.parked) return true;
    if (now() > give_up_at)
      throw Error("JupyterLab does not answer", fmt::format("`rrun logs {}` may say why.", run.id));
    pause(200ms, cancel_check);
    const std::string url = fmt::format("http://127.0.0.1:{}/api", run.dev.jupyter_port);
    return http.perform({.url = url, .direct_ipv4 = true, .timeout = 5s}, cancel_check).status == 200;
  };
  return follower.follow_until(is_decided, cancel_check);
}

// It does no harm if JupyterLab is running, and brings back one that was shut down.
void start_jupyter(Context& context, const RunRecord& run) {
  const std::string script = fmt::format(R"({}: >"$RRUN_SCRATCH/{}")", jupyter::kInstall, jupyter::kRequestFile);
  if (exec_unattended(context, run, {"sh", "-c", script}) != 0)
    throw Error("JupyterLab cannot be installed on the machine", "Install it yourself: rrun ssh " + run.id);
  context.ledger().update_run(run.id, [](RunRecord& changed) { changed.job.jupyter = true; });
}

void offer_ssh_entry(Context& context, const RunRecord& run) {
  const std::string line = fmt::format("Include \"{}\"", context.ledger().home().ssh_config().native());
  const fs::path file =
      fs::weakly_canonical(home_folder() / ".ssh" / "config");  // it may be a link into a dotfiles folder
  const std::string config = path_exists(file) ? read_file(file, 16 * kMiB) : "";
  const bool is_included = contains(config, context.ledger().home().ssh_config().native());
  if (!is_included && !context.invocation().is_on("--add-ssh-include")) {
    return context.display().note(fmt::format(
        "For `ssh {}`, scp and VS Code, put this at the top of ~/.ssh/config, or give --add-ssh-include:\n{}",
        ssh_name(run.job.name), line));
  }
  if (!is_included) {
    make_private_folder(file.parent_path());
    write_file_atomically(file, line + "\n" + config);  // below a Host line it would hold for that host alone
  }
  context.display().note(
      fmt::format("`ssh {}`, scp and VS Code reach the machine; the folder is ~/work", ssh_name(run.job.name)));
}

int welcome(Context& context, const RunRecord& run, bool detaches) {
  const bool has_entry = has_own_machine(run) && !traits_of(run.job).is_container;
  const std::string url = jupyter_url(context.ledger().home(), run);
  context.display().settle();
  if (has_entry) write_ssh_config(context.ledger());
  if (has_entry) offer_ssh_entry(context, run);
  const std::string parks = is_finite(run.job.idle_timeout)
                                ? "It parks after " + format_duration(run.job.idle_timeout) + " of idleness"
                                : "It never parks by itself";
  context.display().note(fmt::format("{}; `rrun cancel {}` ends it for good", parks, run.id));
  if (context.wants_json()) {
    print(dev_json(RunView::of(context.ledger(), run.id), url, has_entry ? ssh_name(run.job.name) : ""));
    return 0;
  }
  if (!url.empty()) (detaches ? print_to_stderr : print)(url + "\n");
  if (detaches) print(run.id + "\n");
  return detaches || !has_terminal() ? 0 : exec_beside_job(context, run, {});
}

int finish(Context& context, Follower& follower, bool detaches, const CancelCheck& cancel_check) {
  const RunRecord run = wait_for_jupyter(follower, cancel_check);
  if (run.life.stage > Stage::kRunning || interruptions() > 0)
    return follow_and_summarise(context, follower, false, cancel_check);
  if (run.life.parked)
    throw Error("the machine parked again before it was ready", fmt::format("`rrun logs {}` may say why.", run.id));
  return welcome(context, run, detaches);
}

int join_machine(Context& context, const RunRecord& found, const Settings& settings, bool detaches) {
  change_type(context, found, settings);
  Follower resuming = follow_from_now(context, found.id);
  Job notifying = found.job;
  notifying.notify = notify_urls(settings);
  if (found.life.parked && !notifying.notify.empty())
    resuming.set_payload(resolve_payload(notifying, current_environment()));
  const int request = request_resume(context.ledger(), found.id, [&](RunRecord& run) { apply_flags(run, settings); });
  if (found.life.parked && traits_of(found.job).bills)
    context.display().highlight({budget_line(RunView::of(context.ledger(), found.id))});
  throw_if_set(resuming.follow_to_answer(&Requests::resume, request, context.cancel_check()).requests.resume.problem);

  Follower follower = follow_from_now(context, found.id);
  const RunRecord run = wait_until_set_up(follower, context.cancel_check());
  const bool wants_jupyter = context.invocation().is_on("--jupyter") || run.job.jupyter;
  if (wants_jupyter && run.life.stage == Stage::kRunning && !run.life.parked) start_jupyter(context, run);
  return finish(context, follower, detaches, context.cancel_check());
}

int park_machine(Context& context, const RunRecord& found) {
  if (found.life.stage != Stage::kRunning)
    throw Error(fmt::format("the dev machine {} is still starting", found.job.name), "Park it once it is up.");
  Follower follower = follow_from_now(context, found.id);
  if (!found.life.parked) {
    const int request = request_parking(context.ledger(), found.id);
    throw_if_set(follower.follow_to_answer(&Requests::park, request, context.cancel_check()).requests.park.problem);
  }
  publish_state(context, follower.run());
  context.display().note(fmt::format("The dev machine {} is parked", found.job.name));
  return 0;
}

// `lock` is given up once the ledger shows the machine.
int create_machine(Context& context, const Settings& settings, Fd lock) {
  LaunchRequest request = build_dev_request(settings, fs::current_path(), context.invocation().is_on("--jupyter"));
  if (context.invocation().is_on("--add-ssh-include") &&
      (!traits_of(request.job).is_acquired || traits_of(request.job).is_container))
    throw Error("--add-ssh-include is for instances that rrun launches", "Leave it out.");
  if (!request.dry_run) request.job.name = free_name(context, request.job);
  begin_launch(context, request);
  LaunchPlan plan = plan_launch(request, RunKind::kDev, Home::from_environment(), context.cancel_check());
  plan.run.dev.jupyter_port = find_free_port();
  if (!announce(context, plan, request.dry_run)) return 0;
  CancelOnInterrupt interrupts(context.display(), context.ledger().home(), {plan.run.id});
  Follower follower(context.ledger(), {plan.run.id},
                    context.audience(Context::Shows::kEverything, std::ref(interrupts)));
  follower.take_over(launch(context.ledger(), plan, context.cancel_check()), plan.payload);
  lock.close();
  wait_until_set_up(follower, std::ref(interrupts));
  return finish(context, follower, request.detach, std::ref(interrupts));
}

}  // namespace

int dev_command(Context& context) {
  const Invocation& invocation = context.invocation();
  const Settings settings = gather_settings(invocation);
  for (const auto& [flag, value] : invocation.flags) {
    if (invocation.is_on("--park") && !is_one_of(flag, {"--park", "--name", "--source", "--file", "--quiet", "--json"}))
      throw Error(flag + " has no effect with --park", "Give it when you resume the machine.");
  }
  if (invocation.is_on("--dry-run")) return create_machine(context, settings, {});
  Job wish{.source = fs::current_path()};  // as little as finds the machine, since the rest may be amiss without --on
  for (const Setting& setting : settings) {
    if (setting.stage == 0 && is_one_of(setting.key, {"name", "source"})) wish = with_flag(wish, setting);
  }
  Fd lock;  // or two terminals would each make one
  while (!(lock = file_lock::try_acquire(context.ledger().home().root / "dev.lock")))
    pause(50ms, context.cancel_check());
  const auto found = find_dev_machine(context.ledger(), wish, !invocation.value("--name").empty());
  if (!found && invocation.is_on("--park"))
    throw Error("this computer has no dev machine to park",
                "Go to its folder, or give its --name. One that another computer has started parks when it is idle.");
  if (!found) return create_machine(context, settings, std::move(lock));
  lock.close();
  if (invocation.is_on("--park")) return park_machine(context, *found);
  return join_machine(context, *found, settings, invocation.is_on("--detach"));
}

}  // namespace rrun::cli
