#include "series/series_plan.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "control/kept_machines.hpp"
#include "control/resume.hpp"
#include "ledger/events.hpp"
#include "series/fingerprint.hpp"
#include "series/from_stage.hpp"
#include "series/stages.hpp"
#include "sync/snapshot.hpp"
#include "transfer/source.hpp"
#include "transport/ports.hpp"

namespace rrun {
namespace {

// Members that select the same files share one snapshot.
void add_source(SeriesPlan& plan, Member& member, const Payload& payload, const Words& not_sent, const Home& home,
                const CancelCheck& cancel_check) {
  Job job = member.job;
  job.results = plan.run.job.results;
  member.snapshot = project_key(job);
  if (!plan.sources.contains(member.snapshot))
    plan.sources.emplace(member.snapshot, plan_project(job, payload, home, not_sent, cancel_check));
  member.project = plan.sources[member.snapshot].project;
  const Manifest& manifest = plan.sources[member.snapshot].manifest();
  const auto twin = std::ranges::find(plan.members, member.snapshot, &Member::snapshot);
  member.setup_key =
      twin != plan.members.end() ? twin->setup_key : requirements_key(root_of(member.project, job), manifest);
  const std::uint64_t input_bytes =
      twin == plan.members.end() || twin->job.inputs != job.inputs ? resolve_inputs(member.job, home) : 0;
  member.upload_bytes = twin != plan.members.end() ? twin->upload_bytes : total_size(manifest) + input_bytes;
}

void check_with_scheduler(SeriesPlan& plan, const Job& job, const Home& home, const CancelCheck& cancel_check) {
  const auto needs = [](const Job& each) {
    return std::tie(each.on, each.nodes, each.devices, each.all_devices, each.cloud.options);
  };
  if (std::ranges::any_of(plan.members, [&](const Member& earlier) { return needs(earlier.job) == needs(job); }))
    return;
  Planning planning{home, cancel_check};
  planning.checks_now = true;
  const Words description = backend_for(job.on).plan(job, {}, planning).description;
  if (plan.is_dry_run) append(plan.description, description);
}

// Each kind of machine is looked up once, so that one that cannot work stops all before any has begun.
void add_cost(SeriesPlan& plan, const Member& member, const Home& home, const CancelCheck& cancel_check) {
  if (traits_of(member.job).is_this_computer)
    std::ignore = backend_for(member.job.on).plan(member.job, {}, {home, cancel_check});
  if (traits_of(member.job).is_queued) check_with_scheduler(plan, member.job, home, cancel_check);
  if (!traits_of(member.job).is_acquired) return;
  const auto is_like = [&](const LaunchPlan& each) {
    return reuse_key_of(each.run.job) == member.reuse_key && each.run.job.devices == member.job.devices;
  };
  auto kind = std::ranges::find_if(plan.machines, is_like);
  if (kind == plan.machines.end()) {
    Job job = member.job;
    if (!job.limits.max_cost) job.limits.max_cost = plan.run.job.limits.max_cost;
    kind = plan.machines.insert(kind, plan_run(job));
    kind->is_dry_run = plan.is_dry_run;
    kind->run.project = member.project;
    plan_machine(*kind, home, cancel_check);
  }
  check_torch_fits(*kind, plan.sources[member.snapshot]);
  double worst = 0;
  for (const MachinePlan& choice : kind->choices) {
    const auto cost = plan_budget(member.job, choice.worst_hourly_usd(), member.upload_bytes).worst_cost;
    if (!cost) plan.worst_cost.reset();
    worst = std::max(worst, cost.value_or(0) * (1 + member.job.retries));
  }
  if (plan.worst_cost) *plan.worst_cost += worst;
}

[[noreturn]] void refuse_token(const std::string& member, const Job& masked) {
  const Words texts =
      those_of(Words{masked.script, masked.setup} + masked.command + masked.params + masked.env + masked.docker_args,
               [](const std::string& text) { return contains(text, "****"); });
  throw Error(fmt::format("{}: {} holds what looks like a token, which rrun would have to store until its turn", member,
                          in_quotes(texts.at(0))),
              "Pass it with --secret.");
}

fs::path common_folder(const std::vector<Member>& members) {
  fs::path folder = members.front().job.results;
  for (const Member& member : members) {
    while (folder.has_relative_path() && !(member.job.results + "/").starts_with(folder.native() + "/"))
      folder = folder.parent_path();
  }
  return folder;
}

bool has_sources_of_last(const SeriesPlan& plan, const Member& member) {
  const Member* last = plan.members.empty() ? nullptr : &plan.members.back();
  return last != nullptr && last->snapshot == member.snapshot && last->job.sources == member.job.sources;
}

// A member may start long after the launch, from what the ledger holds.
void check_can_wait(const Member& member) {
  if (const Job masked = without_tokens(member.job); masked.had_tokens) refuse_token(member.name, masked);
  if (!member.job.env_file.empty() && !fs::is_regular_file(member.job.env_file))
    throw Error("the env file is read again for each job, so it must be a regular file", "Save it, or use --secret.");
}

}  // namespace

SeriesPlan plan_series(const SeriesRequest& request, const fs::path& job_file, const Home& home,
                       const CancelCheck& cancel_check) {
  SeriesPlan plan;
  plan.run = plan_run(request.whole.job).run;
  plan.job_file = job_file;
  plan.is_dry_run = request.whole.dry_run;
  plan.payload.notify = request.whole.job.notify;
  RunRecord& run = plan.run;
  run.kind = request.is_pipeline ? RunKind::kPipeline : RunKind::kSweep;
  run.series.parallel = request.whole.parallel.value_or(0);
  run.series.reruns = request.whole.rerun || !request.whole.from_stage.empty();
  run.life = after(after(run.life, {LifecycleEvent::Kind::kStartSent}), {LifecycleEvent::Kind::kJobStarted});
  std::set<std::string> private_files = {request.whole.events};  // no member gets another's secrets or results
  std::map<std::string, int> users_of_folder;
  for (const MemberJob& wish : request.members) {
    private_files.insert(wish.job.env_file);
    if (!wish.params.empty()) private_files.insert(wish.job.results);
    ++users_of_folder[wish.job.results];
  }
  const Words not_sent(private_files.begin(), private_files.end());
  std::string own_store = kOwnStore;  // looked up once
  for (const MemberJob& wish : request.members) {
    Member member{static_cast<int>(plan.members.size()) + 1, wish.name, wish.params, wish.job};
    member.stage = wish.stage;
    member.parallel = wish.parallel;
    Job& job = member.job;
    check_can_wait(member);

    const Payload payload = resolve_payload(job, current_environment());
    check_ports(job.ports, traits_of(job).is_this_computer);
    if (member.is_trial() && !job.results.empty() && users_of_folder[job.results] > 1)
      job.results = job.results / fs::path(member.name).filename();
    if (job.results.empty()) job.results = fs::path(run.job.results) / member.name;
    if (!resolve_resume(job, home))
      throw Error(fmt::format("{} would replace the results of run {}, which it resumes", member.name, job.resume),
                  "Give other --results.");
    if (!wish.is_named) job.name = run.job.name + "/" + member.name;
    if (job.store == kOwnStore) {
      backend_for(job.on).allow_own_store(job);
      job.store = own_store = resolved_store(own_store, job.cloud, cancel_check);
    }
    member.reuse_key = reuse_key_of(job);
    add_source(plan, member, payload, not_sent, home, cancel_check);
    if (!has_sources_of_last(plan, member)) check_sources(member, plan.sources[member.snapshot].manifest());
    add_cost(plan, member, home, cancel_check);
    plan.members.push_back(std::move(member));
  }
  run.job.script =
      request.is_pipeline ? count_of(stages_of(plan.members).size(), "stage") : count_of(plan.members.size(), "trial");
  if (!request.is_pipeline) run.job.metric = plan.members.front().job.metric;
  if (!request.whole.from_stage.empty()) plan.taken = earlier_stages(home, plan.members, request.whole.from_stage);
  run.job.on = plan.members.front().job.on;
  if (!request.is_pipeline && !users_of_folder.contains("")) run.job.results = common_folder(plan.members);
  if (const auto cap = run.job.limits.max_cost) plan.worst_cost = std::min(*cap, plan.worst_cost.value_or(*cap));
  return plan;
}

Words capture_series(const RunFiles& files, SeriesPlan& plan, const CancelCheck& cancel_check) {
  Words not_copied;
  for (const auto& [name, source] : plan.sources) {
    const Job& job = std::ranges::find(plan.members, name, &Member::snapshot)->job;
    capture_project(job, source, files.snapshot() / name, cancel_check);
    append(not_copied, Snapshot::add_large_files(root_of(source.project, job), files.snapshot() / name, cancel_check));
  }
  if (plan.run.kind == RunKind::kPipeline) set_fingerprints(plan.members, files.snapshot(), plan.job_file);
  return not_copied;
}

SupervisorProcess launch_series(Ledger& ledger, SeriesPlan plan, const CancelCheck& cancel_check) {
  const RunFiles files = ledger.home().run(plan.run.id);
  make_private_folder(files.root);
  Fd lock = file_lock::try_acquire(files.supervisor_lock());
  Words not_copied;
  try {
    not_copied = capture_series(files, plan, cancel_check);
    for (const std::string& note : take_earlier_stages(ledger, plan.run, plan.members, plan.taken))
      EventLog(files).note(note);
    ledger.put(plan.run.id, {{without_machine(plan.run)}, plan.members});
  } catch (...) {
    remove_tree(files.root);
    throw;
  }
  warn_if_not_copied(files, not_copied);
  return {ledger.home(), plan.run.id, std::move(lock), SupervisorMode::kFull, plan.payload};
}

}  // namespace rrun
