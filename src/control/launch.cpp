#include "control/launch.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "control/kept_machines.hpp"
#include "control/resume.hpp"
#include "control/source_cache.hpp"
#include "control/visiting.hpp"
#include "ledger/events.hpp"
#include "ledger/nodes.hpp"
#include "project/code_digests.hpp"
#include "sync/results.hpp"
#include "sync/snapshot.hpp"
#include "transfer/source.hpp"
#include "transport/ports.hpp"

namespace rrun {
namespace {

constexpr std::size_t kRunIdLength = 10;
constexpr std::size_t kGroupKeyLength = 32;

std::optional<MachineRecord> look_for_kept_machine(LaunchPlan& plan, const Home& home, const Account& account) {
  const RunRecord& run = plan.run;
  if (run.kind != RunKind::kJob || run.job.nodes > 1 || !run.reuse.workspace.empty() || !run.job.controller.empty())
    return std::nullopt;
  plan.reuse_key = reuse_key_of(run.job, account);
  if (run.job.longest_keep() > 0s) plan.run.reuse.workspace = run.id;
  if (!path_exists(home.ledger())) return std::nullopt;
  Ledger ledger(home);
  std::optional<MachineRecord> kept = find_kept_machine(ledger, plan.reuse_key);
  if (kept) plan.earlier_snapshot = kept_snapshot(home, *kept);
  if (kept) plan.kept_instance = kept->instance.id;
  return kept;
}

}  // namespace

fs::path default_results_folder(const std::string& run_id) {
  return fs::current_path() / kDefaultResultsFolder / run_id;
}

void check_results_folder(const fs::path& folder) {
  fs::path existing = folder;
  while (!path_exists(existing)) existing = existing.parent_path();
  if (::access((existing / ".").c_str(), W_OK) == 0) return;
  throw Error(fmt::format("results cannot be written to {}: {} is not a folder that you can write to",
                          printable(folder.native()), printable(existing.native())),
              "Choose another place with --results.");
}

std::uint64_t resolve_inputs(Job& job, const Home& home) {
  std::uint64_t bytes = 0;
  for (std::string& text : job.inputs) {
    Input input = parse_input(text);
    if (input.kind == Input::Kind::kRun) {
      const RunRecord earlier = run_with_results(home, input.location, "--input " + input.name);
      input = parse_input(text = input.name + "=" + earlier.job.results);
    }
    if (input.kind == Input::Kind::kLocal && !traits_of(job).is_this_computer)
      bytes += total_size(list_input(input).manifest);
  }
  return bytes;
}

LaunchPlan plan_run(const Job& job) {
  LaunchPlan plan;
  RunRecord& run = plan.run;
  run.id = run.machine_id = plan.machine.id = plan.machine.run_id = random_id(kRunIdLength);
  run.job = without_tokens(job);
  run.life.created_at = now();
  run.sharing.computer = name_for_this_computer();
  run.node.group_key = random_id(kGroupKeyLength);
  if (job.results.empty()) run.job.results = default_results_folder(run.id);
  plan.machine.target = target_of_node(job, 0);
  plan.payload = resolve_payload(job, current_environment());
  check_results_folder(run.job.results);
  return plan;
}

void plan_spending(LaunchPlan& plan) {
  const Job& job = plan.run.job;
  plan.budget.reset();
  for (const MachinePlan& choice : plan.choices) {
    const Budget budget =
        plan_budget(job, choice.worst_hourly_usd(), plan.run.totals.upload_bytes, choice.ends_at - now());
    if (!plan.budget ||
        (plan.budget->worst_cost && (!budget.worst_cost || budget.worst_cost > plan.budget->worst_cost)))
      plan.budget = budget;
  }
  // The attempts share the running time, but each has its own start and end.
  if (plan.budget->worst_cost && job.retries > 0) {
    const double share_of_running = std::min(1.0, job.limits.max_time / plan.budget->power_off_by);
    const double all_attempts = *plan.budget->worst_cost * (1 + job.retries * (1 - share_of_running));
    const double cap = job.limits.cap_on_work().value_or(all_attempts);
    plan.budget->worst_cost = plan.budget->capped ? cap : std::min(cap, all_attempts);
  }
}

void plan_machine(LaunchPlan& plan, const Home& home, const CancelCheck& cancel_check) {
  Job job = plan.run.job;
  if (traits_of(job).is_container && !plan.run.project.deps) job.deps.clear();  // which would choose its image
  const auto find_kept = [&](const Account& account) { return look_for_kept_machine(plan, home, account); };
  static_cast<Proposal&>(plan) =
      backend_for(job.on).plan(job, plan.machine, {home, cancel_check, find_kept, plan.is_dry_run});
  if (job.boot_timeout == Job().boot_timeout) plan.run.job.boot_timeout = std::max(job.boot_timeout, plan.boot_time);
  if (job.longest_keep() > 0s) plan.machine.keep.reuse_key = plan.reuse_key;
  if (traits_of(job).bills) plan_spending(plan);
}

void check_torch_fits(const LaunchPlan& plan, ProjectPlan& files) {
  const bool has_gpu =
      std::ranges::any_of(plan.choices, [](const MachinePlan& choice) { return choice.vendor == "nvidia"; });
  if (!files.only_cpu || !has_gpu || plan.run.job.devices == 0) return;
  if (files.project.deps) throw_if_set(files.only_cpu);
  add_once(files.warnings, files.only_cpu.message);
}

std::shared_ptr<EarlyLogin> log_in_early(Ledger& ledger, const Job& job) try {
  if (job.nodes > 1 || !job.controller.empty()) return {};
  const std::optional<MachineRecord> kept = find_kept_machine(ledger, reuse_key_of(job));
  if (!kept && job.longest_keep() > 0s) return {};  // the connection that is to be kept belongs to its machine
  MachineRecord host = kept.value_or(MachineRecord());
  host.target = target_of_node(job, 0);
  return std::make_shared<EarlyLogin>(
      EarlyLogin{PipedChild::start(transport_to(ledger, host)->command("sh"), true), host.run_id});
} catch (const SpawnError&) {
  return {};  // the supervisor says what is missing
}

LaunchPlan plan_launch(const LaunchRequest& request, RunKind kind, const Home& home, const CancelCheck& cancel_check) {
  Job job = request.job;
  const bool shares_results = !resolve_resume(job, home);
  if (shares_results) job.results.clear();
  if (job.store == kOwnStore) backend_for(job.on).allow_own_store(job);
  job.store = resolved_store(job.store, job.cloud, cancel_check);
  LaunchPlan plan = plan_run(job);
  RunRecord& run = plan.run;
  run.kind = kind;
  plan.is_dry_run = request.dry_run;
  if (kind == RunKind::kDev) run.reuse.workspace = run.id;
  check_ports(run.job.ports, traits_of(run.job).is_this_computer);
  run.totals.upload_bytes = resolve_inputs(run.job, home);
  plan.files = plan_project(run.job, plan.payload, home, {request.events, shares_results ? request.job.results : ""},
                            cancel_check);
  run.project = plan.files.project;
  if (shares_results) {
    plan.files.warnings.push_back(fmt::format("{} keeps the results of run {}, so the new ones go to {}",
                                              printable(request.job.results), job.resume, printable(run.job.results)));
  }
  append(plan.files.warnings, doubts_about_resume(job, request.job.resume, home));
  if (!job.resume.empty() && !job.outputs.empty())
    plan.files.notes.push_back(
        fmt::format("The new results will include only those files of run {} that --output names", job.resume));
  const std::uint64_t folder_bytes = total_size(plan.files.manifest());
  run.totals.upload_bytes += folder_bytes;
  plan_machine(plan, home, cancel_check);
  check_torch_fits(plan, plan.files);
  if (!run.job.setup.empty() || run.project.deps)
    run.reuse.setup_key = requirements_key(root_of(run.project, job), plan.files.manifest());
  if (!job.resume.empty()) run.reuse.overlays = Ledger(home).run(job.resume).reuse.overlays;  // those of a stage
  const int disk_gib = plan.machine.plan.disk_gib;
  if (plan.budget && folder_bytes > static_cast<std::uint64_t>(disk_gib) * kGiB) {
    throw Error(fmt::format("the folder takes {}, more than the disk of {}G", format_size(folder_bytes), disk_gib),
                "Exclude data, or give a larger --disk.");
  }
  return plan;
}

void warn_if_not_copied(const RunFiles& files, const Words& paths) {
  if (paths.empty()) return;
  EventLog(files).warn(
      "This computer has no room for a copy of these, so leave them as they are until the run is over: " +
      some_of(paths));
}

std::vector<Records> records_of_nodes(const LaunchPlan& plan) {
  std::vector<Records> nodes = {{plan.run, plan.machine}};
  for (int node = 1; node < plan.run.job.nodes; ++node) {
    auto& [run, machine] = nodes.emplace_back(Records{further_node(plan.run, node), plan.machine});
    machine.id = machine.run_id = run.id;
    machine.target = target_of_node(plan.run.job, node);
    if (traits_of(run.job).is_queued && run.queue.submitter_id.empty()) run.queue.submitter_id = plan.run.id;
    machine.lead_id = plan.machine.id;
    machine.node = node;
  }
  return nodes;
}

std::vector<Fd> enter_run(Ledger& ledger, const LaunchPlan& plan, const CancelCheck& cancel_check,
                          const std::function<void()>& also) {
  std::vector<Records> nodes = records_of_nodes(plan);
  const std::vector<RunRecord> runs = each_of(nodes, &Records::run);
  const Home& home = ledger.home();
  fs::path snapshot = plan.ready_snapshot;
  std::vector<Fd> locks;
  Words not_copied;
  try {
    for (const RunRecord& run : runs) {
      const RunFiles files = home.run(run.id);
      make_private_folder(files.root);
      // Locked before the ledger shows the run, which could otherwise pass for one whose supervisor has died.
      locks.push_back(file_lock::try_acquire(files.supervisor_lock()));
      if (snapshot.empty()) {
        capture_project(run.job, plan.files, snapshot = files.snapshot(), cancel_check,
                        plan.earlier_snapshot.empty() ? source_cache::snapshot_of(home, run) : plan.earlier_snapshot);
        if (run.job.retries > 0)
          not_copied = Snapshot::add_large_files(root_of(run.project, run.job), snapshot, cancel_check);
      } else {
        Snapshot::duplicate(snapshot, files.snapshot());
      }
      if (path_exists(snapshot / kCapturedDiff)) Snapshot::duplicate(snapshot / kCapturedDiff, files.diff());
      if (path_exists(snapshot / kCapturedCode)) Snapshot::duplicate(snapshot / kCapturedCode, files.code());
      if (!run.job.resume.empty()) take_over_results(ledger, run);
    }
    ledger.atomically([&] {
      take_kept_machine(ledger, plan.reuse_key, nodes.front().run, nodes.front().machine);
      ledger.put(plan.run.series_id, {nodes});
      if (also) also();
    });
  } catch (...) {
    for (const RunRecord& run : runs) remove_tree(home.run(run.id).root);
    throw;
  }
  warn_if_not_copied(home.run(plan.run.id), not_copied);
  return locks;
}

std::vector<SupervisorProcess> launch(Ledger& ledger, const LaunchPlan& plan, const CancelCheck& cancel_check,
                                      const std::function<void()>& also) {
  std::vector<Fd> locks = enter_run(ledger, plan, cancel_check, also);
  // Another launch has taken the kept machine first, and may close its connection at any time.
  if (EarlyLogin* login = plan.payload.login.get();
      login != nullptr && !is_one_of(login->kept_by, {"", ledger.machine(plan.machine.id).keep.previous_run_id})) {
    const PipedChild given_up = std::move(login->shell);
  }
  std::vector<SupervisorProcess> supervisors;
  for (Fd& lock : locks) {
    const std::string id = node_run_id(plan.run.id, static_cast<int>(supervisors.size()));
    supervisors.emplace_back(ledger.home(), id, std::move(lock), SupervisorMode::kFull, plan.payload);
  }
  return supervisors;
}

}  // namespace rrun
