#include "agent/slurm/local_job.hpp"

#include "agent/files/results.hpp"
#include "agent/keep/keeper.hpp"
#include "agent/slurm/apptainer.hpp"

namespace rrun::agent::slurm {

fs::path shared_cache(const RunFolder& folder, const wire::Start& start) {
  return folder.home() / "cache" / (start.image.empty() ? "cluster" : "cluster-containers");
}

LocalJob::LocalJob(const RunFolder& shared)
    : shared_(shared), folder_{home_.path() / "runs" / shared.run_id()}, view_(folder_) {
  fs::create_directories(folder_.control_folder());
  RunStateFile(folder_).update([&](RunState& state) { state.data = shared.home(); });
}

LocalJob::~LocalJob() {
  try {
    view_.kill();
  } catch (const std::exception&) {
    // What is left ends when it loses its folder, or with Slurm's job.
  }
}

void LocalJob::set_terms(const wire::Terms& terms) {
  RunStateFile(folder_).update([&](RunState& state) {
    state.terms = terms;
    state.terms.is_queued = false;
  });
}

void LocalJob::start(wire::Start start, const std::string& apptainer) {
  fs::create_symlink(shared_.tree(), folder_.tree_link());
  fs::create_symlink(shared_.kept(), folder_.kept());
  if (!shared_.subfolder().empty()) fs::create_symlink(shared_.subfolder(), folder_.subfolder_link());
  if (path_exists(shared_.restored())) fs::copy_file(shared_.restored(), folder_.restored());
  make_private_folder(start.variables["RRUN_SCRATCH"] = home_.path() / "scratch");
  make_private_folder(start.cache = shared_cache(shared_, start));
  for (const auto& [variable, path] : start.inputs) start.variables[variable] = path;
  if (!start.image.empty()) {
    start.container = container_command(apptainer, shared_, folder_, start);
    write_file_atomically(folder_.container_command(), join(start.container, {"\0", 1}));
  }
  spawn_keeper(folder_, start, file_lock::try_acquire(folder_.keeper_lock()));
}

}  // namespace rrun::agent::slurm
