#include "transfer/dev_sync.hpp"

#include "base/system.hpp"
#include "sync/manifest.hpp"
#include "transfer/source.hpp"

namespace rrun {
namespace {

// git's own files name programs that git runs, so the machine may never write those.
bool may_come_back(const std::string& path) {
  return is_safe_path(path) && !contains("/" + to_lower(path) + "/", "/.git/") &&
         !contains("/" + to_lower(parent_of(path)), "/.rrun-");
}

class LinkedFolder : public MachineFolder {
 public:
  LinkedFolder(AgentLink& link, bool waits) : link_(link), waits_(waits) {}

  Listing list() override {
    Listing listing;
    ask_for_listing(link_, {wire::List::What::kAllFiles}, listing);
    if (!waits_ || listing.busy.empty()) return listing;
    pause(250ms);  // for which a file counts as busy after its last write
    ask_for_listing(link_, {wire::List::What::kAllFiles}, listing = {});
    return listing;
  }

  void download(const std::vector<Wanted>& files, const std::function<void(const Batch&)>& take) override {
    rrun::download(link_, files, take);
  }

  Needs offer(const Manifest& files) override {
    return link_.ask<Needs>(wire::Upload{wire::Upload::Place::kOverlay, wire::kEdits, true, pack_manifest(files)});
  }

  void upload(Batch batch) override {
    if (auto awake = awake_ ? std::nullopt : stay_awake()) awake_.emplace(std::move(*awake));
    link_.send(std::move(batch));
  }

  Edited apply(const Edit& edit) override {
    link_.send(wire::Seal{});
    link_.send(edit);
    link_.receive_a<wire::Sealed>();
    return link_.receive_a<Edited>();
  }

 private:
  AgentLink& link_;
  bool waits_;
  std::optional<Process> awake_;
};

Problem first_of(const std::map<std::string, std::string>& failures, std::string_view what, std::string cure) {
  const auto& [path, why] = *failures.begin();
  const std::string others = failures.size() > 1 ? " and " + count_of(failures.size() - 1, "other file") : "";
  return {fmt::format("{}{} cannot be {}: {}", printable(path), others, what, why), std::move(cure)};
}

Problem problem_in(const SyncReport& report, FolderSync::Effort effort) {
  if (!report.not_fetched.empty())
    return first_of(report.not_fetched, "brought back from the machine",
                    "Make room for it here, or move it out of the folder there.");
  if (effort >= FolderSync::Effort::kBeforeParking) {
    if (report.has_all_here()) return {};
    return {"files on the machine keep changing: " + some_of(report.busy_there), "Stop what writes them."};
  }
  if (report.not_sent.empty()) return {};
  return first_of(report.not_sent, "sent to the machine", "Fix that, or have git ignore the file.");
}

}  // namespace

DevSync::DevSync(const RunRecord& run, const Home& home)
    : run_(run),
      files_(home.run(run.id)),
      sync_(
          {run.job.source, files_.sync_state(), ".rrun-" + run.id},
          [job = run.job, home] { return select_files(job, home, {}, {}).manifest; }, may_come_back) {}

Copied DevSync::run(AgentLink& link, FolderSync::Effort effort) {
  // A computer that has found the machine by its tags has no source folder.
  if (run_.job.source.empty()) return copy_results(link, run_, files_);
  LinkedFolder machine(link, effort != FolderSync::Effort::kRoutine);
  const SyncReport report = sync_.run(machine, effort);
  Copied copied;
  copied.listing.entries = report.fetched;
  copied.listing.busy = report.busy_there + report.busy_here;
  if (report.needs_another_pass && copied.listing.busy.empty()) copied.listing.busy = report.conflict_copies;
  copied.downloaded_bytes = report.downloaded_bytes;
  copied.problem = problem_in(report, effort);
  if (report.began_anew) {
    copied.warnings.push_back(fmt::format(
        "{} is empty or another folder than before. Nothing is deleted on the machine, and its files come here",
        printable(run_.job.source)));
  }
  if (effort == FolderSync::Effort::kLast && !report.kept_there.empty())
    copied.warnings.push_back("Files of git and of rrun itself do not come back, such as " +
                              printable(report.kept_there));
  for (const std::string& name : report.conflict_copies)
    copied.warnings.push_back("Both sides changed a file. The machine's version is " + printable(name));
  return copied;
}

}  // namespace rrun
