#include "run/copy_results.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace rrun {
namespace {

// Returns whether the job is still running.
bool ask_for_listing(AgentLink& link, Listing& listing) {
  link.send(wire::List{});
  while (true) {
    auto part = link.receive_a<wire::ListingPart>();
    std::ranges::move(part.entries, std::back_inserter(listing.entries));
    append(listing.busy, part.busy);
    append(listing.unmatched, part.unmatched);
    if (part.last) return part.job_is_running;
  }
}

void download(AgentLink& link, const std::vector<Wanted>& wanted, ResultsFolder& folder, const CopyProgress& progress) {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (const Wanted& file : wanted) {
    done += file.offset;
    total += file.entry.size;
  }
  for (auto next = wanted.begin(); next != wanted.end();) {
    progress(done, total);
    const auto first =
        std::exchange(next, next + std::min<std::ptrdiff_t>(wire::kEntriesPerMessage, wanted.end() - next));
    link.send(wire::Fetch{{first, next}});
    for (wire::Message reply = link.receive(); const auto* batch = std::get_if<Batch>(&reply); reply = link.receive()) {
      folder.stage(*batch);
      done = std::min(done + batch->bytes.size(), total);
      progress(done, total);
    }
  }
}

void keep_out_of_git(const fs::path& results) {
  const fs::path ignore_file = results.parent_path() / ".gitignore";
  if (results.parent_path().filename() == kDefaultResultsFolder && !path_exists(ignore_file))
    write_file_atomically(ignore_file, "*\n");
}

}  // namespace

Copied copy_results(AgentLink& link, const RunRecord& run, const RunFiles& files, const CopyProgress& progress) {
  Listing listing;
  const bool is_running = ask_for_listing(link, listing);
  ResultsFolder folder(run.job.results, files.receipt(), run.id, run.life.created_at);
  keep_out_of_git(run.job.results);
  download(link, folder.wanted(listing.entries), folder, progress);
  ResultsFolder::Published published = folder.publish(listing.entries);
  // A job that did not succeed may have died while it wrote the successor of what it deleted.
  if (published.missing.empty() && (is_running || run.life.outcome == Outcome::kSucceeded)) {
    Manifest gone = folder.received();
    std::erase_if(gone, [&](const Entry& entry) { return find_entry(listing.entries, entry.path) != nullptr; });
    if (!gone.empty()) folder.remove(is_running ? superseded(gone, listing) : gone);
  }
  return {std::move(listing), std::move(published.missing), std::move(published.diverted)};
}

}  // namespace rrun
