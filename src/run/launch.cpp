#include "run/launch.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "job/target.hpp"
#include "job/text_file.hpp"
#include "provider/ec2_plan.hpp"
#include "provider/transport.hpp"
#include "run/agents.hpp"
#include "run/copy_results.hpp"
#include "sync/git_listing.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

constexpr std::size_t kRunIdLength = 10;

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
  MachineRecord machine{.id = run.id, .run_id = run.id, .target = job.on};
  switch (parse_target(job.on).kind) {
    case Target::Kind::kLocal: {
      utsname system{};
      ::uname(&system);
      agent_for(static_cast<const char*>(system.sysname), static_cast<const char*>(system.machine));
      machine.remote_dir = job.remote_dir.empty() ? home.local_machine() : resolve_path(job.remote_dir, ".");
      break;
    }
    case Target::Kind::kSsh: machine.remote_dir = job.remote_dir.empty() ? kDefaultRemoteDir : job.remote_dir; break;
    case Target::Kind::kEc2:
      machine.plan = plan_instance(job, checkpoint);
      machine.instance.group = job.aws.security_group;
      agent_for("Linux", machine.plan.architecture);
      break;
  }
  return machine;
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
  if (!is_ec2(job.on)) return plan;

  const int disk_gib = plan.machine.plan.disk_gib;
  if (run.upload_bytes > static_cast<std::uint64_t>(disk_gib) * kGiB) {
    throw Error(fmt::format("the folder takes {}, more than the disk of {}G", format_size(run.upload_bytes), disk_gib),
                "Exclude data, or give a larger --disk.");
  }
  plan.budget = plan_budget(job, plan.machine.plan.worst_hourly_usd(), run.upload_bytes);
  return plan;
}

SupervisorProcess launch(Ledger& ledger, const LaunchPlan& plan, const Checkpoint& checkpoint) {
  const RunFiles files = ledger.home().run(plan.run.id);
  make_private_folder(files.root);
  Fd lock;
  try {
    // Locked before the ledger shows the run, which could otherwise pass for one whose supervisor has died.
    lock = file_lock::try_acquire(files.supervisor_lock());
    Snapshot::capture(plan.run.job.source, plan.upload.manifest, files.snapshot(), checkpoint);
    ledger.add(plan.run, plan.machine);
  } catch (...) {
    remove_tree(files.root);
    throw;
  }
  return {ledger.home(), plan.run.id, std::move(lock), Errand::kAttend, plan.payload};
}

}  // namespace rrun
