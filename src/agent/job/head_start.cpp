#include "agent/job/head_start.hpp"

#include "agent/ec2/disks.hpp"
#include "agent/files/workspace.hpp"
#include "agent/job/job_start.hpp"
#include "base/files.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

void install_ahead(const RunFolder& folder, wire::Foresee request, const CancelCheck& cancel_check) {
  wire::Start& start = request.start;
  const fs::path cache = cache_folder(folder, data_folder(folder, true), start);
  if (path_exists(cache)) return;  // an earlier run has filled it
  make_private_folder(cache.parent_path());
  make_private_folder(cache);
  const TemporaryFolder place(cache.parent_path() / "ahead");
  const RunFolder rehearsal{place.path()};
  fs::create_directories(rehearsal.control_folder());
  if (!start.subfolder.empty()) fs::create_symlink(start.subfolder, rehearsal.subfolder_link());
  fs::create_directories(rehearsal.work());
  for (const auto& [path, content] : request.files) {
    if (!is_safe_path(path)) continue;
    fs::create_directories((rehearsal.tree() / path).parent_path());
    write_in_place(rehearsal.tree() / path, content);
  }
  start.cache = start.variables["RRUN_CACHE"] = cache;
  start.deps_key = "ahead";
  JobStart(rehearsal, start).install_and_discard(cancel_check);
}

}  // namespace

HeadStart::HeadStart(const RunFolder& folder, const wire::Foresee& request)
    : lock_(file_lock::try_acquire(folder.head_start_lock())), work_([this, folder, request](const CancelCheck& check) {
        const Fd lock = std::move(lock_);
        if (lock) install_ahead(folder, request, check);
      }) {}

}  // namespace rrun::agent
