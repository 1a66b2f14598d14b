#include "run/copy_results.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "run/source.hpp"
#include "sync/checkpoints.hpp"

namespace rrun {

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
  for (auto next = wanted.begin(); next != wanted.end();) {
    const auto first =
        std::exchange(next, next + std::min<std::ptrdiff_t>(wire::kEntriesPerMessage, wanted.end() - next));
    link.send(wire::Fetch{{first, next}});
    for (wire::Message reply = link.receive(); const auto* batch = std::get_if<Batch>(&reply); reply = link.receive())
      take(*batch);
  }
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
  Manifest gone = folder.received();
  std::erase_if(gone, [&](const Entry& entry) { return find_entry(listing.entries, entry.path) != nullptr; });
  if (!gone.empty()) folder.remove(is_final ? gone : superseded(gone, listing));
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
  if (!wanted.empty()) progress(done, total);
  download(link, wanted, [&](const Batch& batch) {
    folder.stage(batch);
    copied.downloaded_bytes += batch.bytes.size();
    progress(std::min(done + copied.downloaded_bytes, total), total);
  });
  if (const Words changed = is_running ? folder.absent(listing.entries) : Words(); !changed.empty()) {
    const std::set<std::string> paths(changed.begin(), changed.end());
    std::erase_if(listing.entries, [&](const Entry& entry) { return paths.contains(entry.path); });
    append(listing.busy, changed);
    hold_back_unfinished(listing);
  }
  ResultsFolder::Published published = folder.publish(listing.entries);
  // A job that did not succeed may have died while it wrote the successor of what it deleted.
  if (published.missing.empty() && (is_running || run.life.outcome == Outcome::kSucceeded))
    follow_deletions(folder, listing, !is_running);
  copied.missing = std::move(published.missing);
  copied.diverted = std::move(published.diverted);
  return copied;
}

}  // namespace rrun
