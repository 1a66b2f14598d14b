#include "transfer/store_reader.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "store/s3.hpp"
#include "text/encodings.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

// The copies that one attempt's stream consists of, by where each starts. They may overlap.
std::map<std::uint64_t, fs::path> parts_of_log(const fs::path& copies, int attempt, std::string_view stream) {
  std::map<std::uint64_t, fs::path> parts = {{0, copies / stored_log_name(attempt, stream)}};
  std::error_code none;
  for (const fs::path& part : fs::directory_iterator(copies / stored_log_parts_of(attempt), none)) {
    const auto offset = parse_number(replace_all(part.extension().native(), ".", ""));
    if (part.stem() == stream && offset > 0) parts[static_cast<std::uint64_t>(*offset)] = part;
  }
  return parts;
}

// Returns where the attempt's output, which begins at `start` of `log`, ends.
std::uint64_t append_log(const fs::path& log, std::uint64_t start, const std::map<std::uint64_t, fs::path>& parts) {
  const Fd file = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  std::uint64_t end = start;
  for (const auto& [offset, part] : parts) {
    const Fd copy = try_open_file(part, O_RDONLY);
    if (!copy || start + offset > end || size_of(file.get()) < end) break;
    end = std::max(end, start + offset + size_of(copy.get()));
    while (size_of(file.get()) < end)
      write_all(file.get(), read_at(copy.get(), size_of(file.get()) - start - offset, kMiB), log.native());
  }
  return end;
}

const char* place_of(const StoredRun& stored, const Entry& entry) {
  return std::ranges::binary_search(stored.spares, entry.path) ? kStoredSpares : kStoredResults;
}

}  // namespace

std::optional<StoredRun> StoreReader::state() try {
  const TemporaryFolder scratch;
  s3({"cp", fmt::format("{}/{}", url_, kStoredState), scratch.path() / kStoredState});
  return decode_stored_run(read_file(scratch.path() / kStoredState, 4 * kGiB));
} catch (const Error& error) {
  if (contains_any(error.what(), {"(404)", "NoSuchKey"})) return std::nullopt;
  throw;
}

void StoreReader::copy_logs(const RunFiles& files, int last_attempt) {
  const fs::path copies = files.root / kStoredLogs;
  s3({"cp", fmt::format("{}/{}/", url_, kStoredLogs), copies, "--recursive"});
  for (const auto& [stream, local, before] : {std::tuple("stdout", files.stdout_log(), run_.attempt.stdout_before),
                                              std::tuple("stderr", files.stderr_log(), run_.attempt.stderr_before)}) {
    std::uint64_t start = before;
    for (int attempt = before == 0 ? 1 : run_.attempt.number; attempt <= last_attempt; ++attempt)
      start = append_log(local, start, parts_of_log(copies, attempt, stream));
  }
  remove_tree(copies);
}

void StoreReader::copy_results(const RunFiles& files, const StoredRun& stored) {
  ResultsFolder folder = open_results(run_, files);
  const Manifest received = folder.received();
  const bool is_final = stored.job.phase == wire::Phase::kEnded;
  Listing listing{stored.results};
  std::erase_if(listing.entries, [&](const Entry& entry) {  // the mirror may be ahead of the store
    const Entry* here = find_entry(received, entry.path);
    return !is_final && here != nullptr && here->changed_ns > entry.changed_ns;
  });

  const fs::path copies = fs::path(run_.job.results) / (".rrun-store-" + run_.id);
  const std::vector<Wanted> wanted = folder.wanted(listing.entries);
  std::set<std::string_view> places;
  for (const Wanted& file : wanted) places.insert(place_of(stored, file.entry));
  for (const std::string_view place : places)
    s3({"sync", fmt::format("{}/{}/", url_, place), copies / place, "--exact-timestamps"});
  // Where case does not count, the client has copied such twins over each other.
  std::map<std::string, int> spellings;
  for (const Entry& entry : stored.results) ++spellings[without_case(entry.path)];
  const auto copy_of = [&](const Entry& entry) {
    const bool has_twin = spellings[without_case(entry.path)] > 1;
    return has_twin ? copies / content_hash(entry.path) : copies / place_of(stored, entry) / entry.path;
  };
  for (const Wanted& file : wanted) {
    if (copy_of(file.entry).parent_path() == copies)
      s3({"cp", fmt::format("{}/{}/{}", url_, place_of(stored, file.entry), file.entry.path), copy_of(file.entry)});
  }
  // An object is overwritten only after `state` has ceased to list it, which a job that still runs may have done.
  const StoredRun since = is_final || wanted.empty() ? stored : state().value_or(StoredRun());
  Batcher batcher([&folder](const Batch& batch) { folder.stage(batch); });
  for (const Wanted& file : wanted) {
    const Entry& entry = file.entry;
    const fs::path path = copy_of(entry);
    const Fd copy = is_safe_path(entry.path) && is_in(since.results, entry) ? try_open_file(path, O_RDONLY) : Fd();
    if (!copy || size_of(copy.get()) != entry.size) continue;
    batcher.add(entry, 0, read_from(copy.get()));
    fs::remove(path);
  }
  batcher.flush();
  remove_tree(copies);

  if (!is_final) leave_incomplete_for_later(folder, listing, run_.job.checkpoints);
  if (const Words missing = folder.publish(listing.entries).missing; !missing.empty()) {
    throw Error(fmt::format("{} lacks {}, such as {}", url_, count_of(missing.size(), "result file"),
                            printable(missing.front())),
                "Check what has deleted them.");
  }
  if (stored.job.has_succeeded()) follow_deletions(folder, listing, true);
  if (!stored.unfinished.empty())
    s3({"sync", fmt::format("{}/{}/", url_, stored_unfinished(stored.attempt)),
        make_unfinished_folder(run_, stored.attempt)});
}

void StoreReader::copy_some(const RunFiles& files, const Manifest& entries) {
  const TemporaryFolder scratch;
  ResultsFolder folder = open_results(run_, files);
  for (const Entry& entry : entries) {
    const fs::path copy = scratch.path() / content_hash(entry.path);
    s3({"cp", fmt::format("{}/{}/{}", url_, kStoredResults, entry.path), copy});
    folder.stage_copy(entry, copy);
  }
  folder.publish(entries);
}

void StoreReader::s3(const Words& arguments) { run_s3_as(run_.job.cloud, arguments, "read " + url_, cancel_check_); }

void run_s3_as(const CloudOptions& cloud, Words arguments, const std::string& action, const CancelCheck& cancel_check) {
  if (!cloud.profile.empty()) append(arguments, {"--profile", cloud.profile});
  if (!cloud.region.empty()) append(arguments, {"--region", split(cloud.region, ',').front()});
  const auto awake = stay_awake();
  run_s3(arguments, action, kCheckS3Here, cancel_check);
}

}  // namespace rrun
