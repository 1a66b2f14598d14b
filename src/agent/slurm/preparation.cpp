#include "agent/slurm/preparation.hpp"

#include <fmt/format.h>

#include "agent/files/folder_pool.hpp"
#include "agent/files/workspace.hpp"
#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/local_job.hpp"
#include "wire/names.hpp"

namespace rrun::agent::slurm {
namespace {

// The downloads go with an old environment, unless a job may be about to need them.
void remove_old_environments(const RunFolder& folder, const fs::path& packages) {
  bool has_removed = false;
  bool is_any_in_use = false;
  for (const fs::path& key : items_in(packages / "environments")) {
    const FolderPool pool(key, folder);
    pool.remove_unused(14 * 24h, [&](const fs::path& /*slot*/) { has_removed = true; });
    for (const fs::path& slot : pool.all()) is_any_in_use = is_any_in_use || pool.is_in_use(slot);
  }
  if (has_removed && !is_any_in_use) remove_tree(packages / "downloads");
}

// As a job of its own, so that it has the image and the variables that the real one will have.
void install(const RunFolder& folder, wire::Start start, const CancelCheck& cancel_check) {
  const bool wants_jupyter = start.variables.contains(jupyter::kAtOnceVariable) && start.setup.empty();
  if (start.deps.empty() && !wants_jupyter) return;
  wire::Start job{.command = {"/bin/sh", "-c", wants_jupyter ? jupyter::kInstall : ":"},
                  .variables = start.variables,
                  .image = start.image};
  job.vendor = "none";
  job.inputs = start.inputs;
  job.repositories = start.repositories;
  job.deps = start.deps;
  job.tools = start.tools;
  job.environment = start.environment;
  job.variables.erase(rank_variables::kLauncher);
  // The login node is everybody's.
  job.variables.insert({{"UV_CONCURRENT_DOWNLOADS", "4"},
                        {"UV_CONCURRENT_BUILDS", "1"},
                        {"UV_CONCURRENT_INSTALLS", "2"},
                        {"MAX_JOBS", "2"}});

  LocalJob local(folder);
  local.start(job, job.image.empty() ? "" : require_apptainer().native());
  while (local.report().job.phase == wire::Phase::kRunning) pause(50ms, cancel_check);
  const wire::JobStatus end = local.report().job;
  if (end.has_succeeded()) return;
  const std::string said = last_lines(read_end_of(local.folder().stderr_spool(), kMiB), 25);
  if (end.ending != wire::Ending::kExited) throw Error("cannot install anything on the login node: " + end.detail);
  const bool is_full = contains_any(said, {"No space left", "quota exceeded"});
  throw Error(fmt::format("cannot install {} on the login node:\n{}",
                          contains(end.detail, kNotInstalled) ? "the packages of " + printable(start.deps["file"])
                                                              : "JupyterLab",
                          said),
              is_full ? "Free some space, or give a --remote-dir on a larger file system."
                      : "Nothing was queued. Mend that, and launch again.");
}

}  // namespace

std::string make_ready(const RunFolder& folder, wire::Start start, const CancelCheck& cancel_check) {
  // No container stays here, and the overlays wait until the folder has been copied.
  wire::Start layout = start;
  layout.setup_key += std::exchange(layout.image, "");
  layout.overlays.clear();
  prepare_work_folder(folder, RunStateFile(folder).read(), layout);

  const fs::path packages = shared_cache(folder, start) / "packages";
  start.environment = packages / "none";
  if (!start.deps.empty()) {
    remove_old_environments(folder, packages);
    start.environment = FolderPool(packages / "environments" / layout.deps_key, folder).take() / "environment";
  }
  install(folder, start, cancel_check);
  return start.environment;
}

}  // namespace rrun::agent::slurm
