#include "transfer/copy_results.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/system.hpp"
#include "sync/checkpoints.hpp"

namespace rrun {
namespace {

fs::path unfinished_folder(const RunRecord& run, int attempt) {
  return aside_folder(run.job.results, run.id) / fmt::format("attempt-{}", attempt);
}

// Last, since there are only two minutes for all.
void save_unfinished(AgentLink& link, const RunRecord& run, const RunFiles& files, Copied& copied) {
  Listing listing;
  ask_for_listing(link, {wire::List::What::kUnfinished}, listing);
  if (listing.entries.empty()) return;
  ResultsFolder folder(make_unfinished_folder(run, run.attempt.number), files.unfinished_receipt(), run.id, kNever);
  download(link, folder.wanted(listing.entries), [&](const Batch& batch) {
    folder.stage(batch);
    copied.downloaded_bytes += batch.bytes.size();
  });
  folder.publish(listing.entries);
  copied.warnings.push_back(unfinished_warning(run, run.attempt.number, copied.listing.busy));
}

}  // namespace

fs::path make_unfinished_folder(const RunRecord& run, int attempt) {
  make_aside_folder(run.job.results, run.id);
  return unfinished_folder(run, attempt);
}

std::string unfinished_warning(const RunRecord& run, int attempt, const Words& paths) {
  return fmt::format(
      "The job was stopped while it wrote {}. They may not be whole, so they are not restored, and are kept in {}",
      some_of(paths), printable(unfinished_folder(run, attempt).native()));
}

void leave_incomplete_for_later(ResultsFolder& folder, Listing& listing, const Words& checkpoints) {
  const Words absent = folder.absent(listing.entries);
  const std::set<std::string> paths(absent.begin(), absent.end());
  const Words busy_before = std::exchange(listing.busy, {});  // they have held back all that they should
  set_apart(listing, [&](const Entry& entry) { return paths.contains(entry.path); });
  hold_back_unfinished(listing, checkpoints);
  append(listing.busy, busy_before);
}

bool ask_for_listing(AgentLink& link, const wire::List& request, Listing& listing) {
  link.send(request);
  while (true) {
    auto part = link.receive_a<wire::ListingPart>();
    std::ranges::move(part.entries, std::back_inserter(listing.entries));
    append(listing.busy, part.busy);
    append(listing.unmatched, part.unmatched);
    if (part.last) return part.job_is_running;
  }
}

void download(AgentLink& link, const std::vector<Wanted>& wanted, const std::function<void(const Batch&)>& take) {
  const auto awake = wanted.empty() ? std::nullopt : stay_awake();
  std::uint64_t bytes = 0;
  for (const Wanted& file : wanted) bytes += file.entry.size - std::min(file.offset, file.entry.size);
  link.widen_for(bytes);
  for (auto next = wanted.begin(); next != wanted.end();) {
    const auto first =
        std::exchange(next, next + std::min<std::ptrdiff_t>(wire::kEntriesPerMessage, wanted.end() - next));
    link.send(wire::Fetch{{first, next}});
    for (wire::Message reply = link.receive(); const auto* batch = std::get_if<Batch>(&reply); reply = link.receive())
      take(*batch);
  }
  link.narrow();
}

ResultsFolder open_results(const RunRecord& run, const RunFiles& files) {
  ResultsFolder folder(run.job.results, files.receipt(), run.id, run.life.created_at);
  fs::path parent = fs::path(run.job.results).parent_path();
  if (!run.series_id.empty() && parent.filename() == run.series_id) parent = parent.parent_path();
  if (parent.filename() == kDefaultResultsFolder && !path_exists(parent / ".gitignore"))
    write_file_atomically(parent / ".gitignore", "*\n");
  return folder;
}

void follow_deletions(ResultsFolder& folder, const Listing& listing, bool is_final) {
  const Manifest gone = missing_from(listing.entries, folder.received());
  if (!gone.empty()) folder.remove(is_final ? gone : superseded(gone, listing));
}

Words warnings_about(const ResultsFolder::Published& published) {
  Words warnings;
  if (!published.diverted.empty())
    warnings.push_back("Local files were in the way and are kept. The results are beside them: " +
                       some_of(published.diverted));
  if (!published.renamed.empty())
    warnings.push_back(
        "Some results have names that this file system refuses or cannot tell apart. They are saved as: " +
        some_of(published.renamed));
  return warnings;
}

Copied copy_results(AgentLink& link, const RunRecord& run, const RunFiles& files, const CopyProgress& progress) {
  Copied copied;
  Listing& listing = copied.listing;
  const bool is_running = ask_for_listing(link, {}, listing);
  ResultsFolder folder = open_results(run, files);
  const std::vector<Wanted> wanted = folder.wanted(listing.entries);
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (const Wanted& file : wanted) {
    done += file.offset;
    total += file.entry.size;
  }
  if (progress && !wanted.empty()) progress(done, total);
  download(link, wanted, [&](const Batch& batch) {
    folder.stage(batch);
    copied.downloaded_bytes += batch.bytes.size();
    if (progress) progress(std::min(done += batch.span(), total), total);
  });
  if (is_running) leave_incomplete_for_later(folder, listing, run.job.checkpoints);
  const ResultsFolder::Published published = folder.publish(listing.entries);
  // A job that did not succeed may have died while it wrote the successor of what it deleted.
  if (published.missing.empty() && (is_running || run.life.outcome == Outcome::kSucceeded))
    follow_deletions(folder, listing, !is_running);
  copied.missing = published.missing;
  copied.warnings = warnings_about(published);
  if (!is_running && !listing.busy.empty()) save_unfinished(link, run, files, copied);
  return copied;
}

}  // namespace rrun
