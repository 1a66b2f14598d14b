#include "run/launch.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "job/parallel.hpp"
#include "job/target.hpp"
#include "job/text_file.hpp"
#include "ledger/nodes.hpp"
#include "provider/ec2_plan.hpp"
#include "provider/transport.hpp"
#include "run/agents.hpp"
#include "run/copy_results.hpp"
#include "sync/git_listing.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

constexpr std::size_t kRunIdLength = 10;
constexpr std::size_t kGroupKeyLength = 32;

Words exclusion_rules(const Job& job, const Home& home, const fs::path& events) {
  const fs::path ignore_file = fs::path(job.source) / ".rrunignore";
  Words rules = path_exists(ignore_file) ? parse_ignore_rules(read_text_file(ignore_file)) : Words();
  for (const std::string& pattern : job.excludes)
    rules.push_back(pattern.starts_with("./") ? pattern.substr(1) : pattern);
  rules.emplace_back(kDefaultResultsFolder);
  rules.emplace_back(".rrun-*/");  // results that are still arriving
  // rrun's own state and the env file hold secrets, and results would grow with every run.
  for (const fs::path& own : {home.root, fs::path(job.results), fs::path(job.env_file), events}) {
    std::error_code nameless;  // a pipe, as /dev/fd/N
    const std::string inside =
        own.empty() ? "" : fs::weakly_canonical(own, nameless).lexically_relative(fs::canonical(job.source));
    if (is_safe_path(inside)) rules.push_back(literal_rule(inside));
  }
  return rules;
}

MachineRecord plan_machine(const RunRecord& run, const Job& job, const Home& home, const Checkpoint& checkpoint) {
  MachineRecord machine{.id = run.id, .run_id = run.id, .target = target_of_node(job, 0)};
  switch (parse_target(job.on).kind) {
    case Target::Kind::kLocal: {
      utsname system{};
      ::uname(&system);
      agent_for(static_cast<const char*>(system.sysname), static_cast<const char*>(system.machine));
      [[fallthrough]];
    }
    case Target::Kind::kSsh: machine.remote_dir = remote_dir_of(job, home); break;
    case Target::Kind::kEc2:
      machine.plan = plan_instance(job, checkpoint);
      machine.instance.group = job.aws.security_group;
      agent_for("Linux", machine.plan.architecture);
      break;
  }
  return machine;
}

}  // namespace

std::string remote_dir_of(const Job& job, const Home& home) {
  if (job.on == "local") return job.remote_dir.empty() ? home.local_machine() : resolve_path(job.remote_dir, ".");
  return job.remote_dir.empty() ? kDefaultRemoteDir : job.remote_dir;
}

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

LaunchPlan plan_launch(const LaunchRequest& request, const Home& home, const Checkpoint& checkpoint) {
  const Job& job = request.job;
  LaunchPlan plan{.run = {.id = random_id(kRunIdLength), .job = without_tokens(job), .life = {.created_at = now()}}};
  plan.payload = resolve_payload(job, current_environment());
  RunRecord& run = plan.run;
  if (job.results.empty()) run.job.results = default_results_folder(run.id);
  check_results_folder(run.job.results);
  if (!job.source.empty())
    plan.upload = select_source(job.source, exclusion_rules(run.job, home, request.events), checkpoint);
  run.upload_bytes = total_size(plan.upload.manifest);
  plan.machine = plan_machine(run, job, home, checkpoint);
  run.machine_id = plan.machine.id;
  run.group_key = random_id(kGroupKeyLength);
  if (!is_ec2(job.on)) return plan;

  const int disk_gib = plan.machine.plan.disk_gib;
  if (run.upload_bytes > static_cast<std::uint64_t>(disk_gib) * kGiB) {
    throw Error(fmt::format("the folder takes {}, more than the disk of {}G", format_size(run.upload_bytes), disk_gib),
                "Exclude data, or give a larger --disk.");
  }
  plan.budget = plan_budget(job, plan.machine.plan.worst_hourly_usd(), run.upload_bytes);
  return plan;
}

std::vector<SupervisorProcess> launch(Ledger& ledger, const LaunchPlan& plan, const Checkpoint& checkpoint) {
  std::vector<RunRecord> runs = {plan.run};
  std::vector<MachineRecord> machines = {plan.machine};
  for (int node = 1; node < plan.run.job.nodes; ++node) {
    runs.push_back(further_node(plan.run, node));
    MachineRecord& machine = machines.emplace_back(plan.machine);
    machine.id = machine.run_id = runs.back().id;
    machine.target = target_of_node(plan.run.job, node);
    machine.lead_id = plan.machine.id;
    machine.node = node;
  }
  const Home& home = ledger.home();
  const fs::path snapshot = home.run(plan.run.id).snapshot();
  std::vector<Fd> locks;
  try {
    for (const RunRecord& run : runs) {
      make_private_folder(home.run(run.id).root);
      // Locked before the ledger shows the run, which could otherwise pass for one whose supervisor has died.
      locks.push_back(file_lock::try_acquire(home.run(run.id).supervisor_lock()));
      if (run.node == 0) Snapshot::capture(run.job.source, plan.upload.manifest, snapshot, checkpoint);
      if (run.node > 0)
        fs::copy(snapshot, home.run(run.id).snapshot(),
                 fs::copy_options::recursive | fs::copy_options::create_hard_links);
    }
    ledger.add(runs, machines);
  } catch (...) {
    for (const RunRecord& run : runs) remove_tree(home.run(run.id).root);
    throw;
  }
  std::vector<SupervisorProcess> supervisors;
  for (std::size_t node = 0; node < runs.size(); ++node) {
    supervisors.emplace_back(home, runs[node].id, std::move(locks[node]), Errand::kAttend, plan.payload);
  }
  return supervisors;
}

}  // namespace rrun
