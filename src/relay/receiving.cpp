#include "relay/receiving.hpp"

#include "base/files.hpp"

namespace rrun::relay {
namespace {

Manifest unpacked(const std::string& packed) {
  Manifest manifest;
  unpack_manifest(packed, manifest);
  return manifest;
}

// False if a file has changed there since it was listed.
bool receive_tree(AgentLink& link, ResultsFolder folder, const Manifest& entries, const std::string& place,
                  Received& received, const CopyProgress& progress) {
  std::vector<Wanted> wanted = folder.wanted(entries);
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (Wanted& file : wanted) {
    total += file.entry.size - file.offset;
    file.entry.path.insert(0, place + "/");
  }
  download(link, wanted, [&](Batch batch) {
    for (Piece& piece : batch.pieces) piece.entry.path.erase(0, place.size() + 1);
    folder.stage(batch);
    received.bytes += batch.bytes.size();
    if (progress) progress(std::min(done += batch.span(), total), total);
  });
  const ResultsFolder::Published published = folder.publish(entries);
  append(received.warnings, warnings_about(published));
  if (!published.missing.empty()) return false;
  follow_deletions(folder, {entries}, true);  // the controller has judged what may go
  return true;
}

bool receive_offer(AgentLink& link, const RunFiles& files, const RunRecord& run, const Offer& offer, Received& received,
                   const CopyProgress& progress) {
  if ((!offer.results.empty() || path_exists(files.receipt())) &&
      !receive_tree(link, open_results(run, files), unpacked(offer.results), offer.folder, received, progress))
    return false;
  return offer.aside.empty() ||
         receive_tree(link, {make_aside_folder(run.job.results, run.id), files.unfinished_receipt(), run.id, kNever},
                      unpacked(offer.aside), aside_folder(offer.folder, run.id), received, progress);
}

}  // namespace

Received receive_results(AgentLink& link, const Home& home, const RunRecord& root, std::vector<RunRecord> copies,
                         const CopyProgress& progress) {
  Received received;
  const News news = ask(link, {.wanted_offers = each_of(copies, &RunRecord::id)});
  for (std::size_t index = 0; index < copies.size(); ++index) {
    RunRecord& run = copies[index];
    // An earlier stage's files may arrive long after this one began, and have to make way as if they had come in time.
    if (root.kind == RunKind::kPipeline && run.member_number > 1) run.life.created_at = kNever;
    if (receive_offer(link, home.run(run.id), run, news.offers.at(index), received, progress))
      received.versions[run.id] = run.controller.offered;
  }
  return received;
}

}  // namespace rrun::relay
