#include "agent/files/store_writer.hpp"

#include <fcntl.h>

#include <algorithm>

#include "agent/files/results.hpp"
#include "base/files.hpp"
#include "store/s3.hpp"
#include "store/stored_run.hpp"
#include "sync/batch.hpp"
#include "sync/checkpoints.hpp"

namespace rrun::agent {
namespace {

// The S3 client follows links.
void link_into(const fs::path& place, const fs::path& file) {
  fs::create_directories(place.parent_path());
  fs::create_symlink(file, place);
}

void copy_stretch(const fs::path& file, std::uint64_t from, std::uint64_t to, const fs::path& copy) {
  fs::create_directories(copy.parent_path());
  const Fd source = open_file(file, O_RDONLY);
  const Fd target = open_file(copy, O_WRONLY | O_CREAT | O_TRUNC);
  for (; from < to; from += kMiB)
    write_all(target.get(), read_at(source.get(), from, std::min(kMiB, to - from)), copy.native());
}

}  // namespace

StoreWriter::StoreWriter(RunFolder folder, const wire::Start& start)
    : folder_(std::move(folder)),
      url_(start.store),
      record_(start.record),
      checkpoints_(start.checkpoints),
      interval_(start.store_every),
      next_pass_at_(now() + interval_) {}

void StoreWriter::poll() {
  if (pass_ && pass_->ends_within(0s)) {
    problem_ = outcome_of_pass();
    next_pass_at_ = now() + interval_;
  }
  if (!pass_ && now() >= next_pass_at_) start_pass(std::nullopt);
  if (now() < next_sharing_at_) return;
  next_sharing_at_ = now() + kSharingInterval;
  sharing_.emplace(
      [this](const CancelCheck& cancel_check) { share_record(RunStateFile(folder_).read().job, cancel_check); });
}

// A role may be allowed nothing but the run's own place, so a failure is none of the run's.
void StoreWriter::share_record(const wire::JobStatus& job, const CancelCheck& cancel_check) const try {
  const fs::path file = folder_.root / "shared-record";
  write_file_atomically(file, encode_shared_record({record_, job, now()}));
  const std::string url = fmt::format("{}/{}/{}", url_.substr(0, url_.rfind('/')), kSharedRecords, folder_.run_id());
  run_s3({"cp", file, url}, "write " + url, "", cancel_check);
} catch (const Error&) {
  // As above.
}

void StoreWriter::start_pass(const std::optional<RunState>& final_state) {
  pass_.emplace([this, final_state](const CancelCheck& cancel_check) {
    cancel_check_ = cancel_check;
    pass(final_state ? *final_state : RunStateFile(folder_).read());
  });
}

std::string StoreWriter::outcome_of_pass() try {
  std::exchange(pass_, std::nullopt)->get();
  return {};
} catch (const std::exception& failure) {
  return failure.what();
}

std::string StoreWriter::finish(const wire::JobStatus& end, const CancelCheck& meanwhile) {
  const auto wait = [&] {
    while (pass_ && !pass_->ends_within(kCancelCheckInterval)) meanwhile();
  };
  if (pass_) pass_->cancel();
  wait();
  RunState state = RunStateFile(folder_).read();
  state.job = end;
  sharing_.reset();
  sharing_.emplace([this, end](const CancelCheck& cancel_check) { share_record(end, cancel_check); });
  for (int attempt = 1;; ++attempt) {
    start_pass(state);
    wait();
    while (!sharing_->ends_within(kCancelCheckInterval)) meanwhile();
    const std::string problem = outcome_of_pass();
    if (problem.empty()) return {};
    if (attempt == 3) return "the store is not complete: " + problem;
  }
}

void StoreWriter::s3(const Words& arguments) { run_s3(arguments, "write to " + url_, "", cancel_check_); }

// A role that may not delete leaves more in the store than `state` lists, which does no harm.
bool StoreWriter::try_to_remove(const std::string& key) try {
  s3(key.ends_with('/') ? Words{"rm", url_ + "/" + key, "--recursive"} : Words{"rm", url_ + "/" + key});
  return true;
} catch (const Error&) {
  return false;
}

void StoreWriter::send_outbox() {
  if (path_exists(folder_.outbox())) s3({"cp", folder_.outbox(), url_, "--recursive"});
}

void StoreWriter::send_state(const RunState& state, const Words& unfinished) {
  StoredRun run{state.attempt, state.job, {}, {spares_.begin(), spares_.end()}, unfinished};
  run.results = manifest_of(stored_);
  write_file_atomically(folder_.root / kStoredState, encode_stored_run(run));
  is_state_unsure_ = true;
  s3({"cp", folder_.root / kStoredState, fmt::format("{}/{}", url_, kStoredState)});
  is_state_unsure_ = false;
}

// Returns how much of each stream the store will then have.
StoreWriter::LogSizes StoreWriter::add_logs(const RunState& state) {
  LogSizes sizes;
  for (const auto& [stream, spool] :
       {std::pair("stdout", folder_.stdout_spool()), std::pair("stderr", folder_.stderr_spool())}) {
    const std::string name = stored_log_name(state.attempt, stream);
    const std::uint64_t size = sizes[name] = size_or_zero(spool);
    const std::uint64_t sent = log_sizes_.contains(name) ? log_sizes_.at(name) : 0;
    const bool is_current = log_sizes_.contains(name) && sent == size;
    if (state.job.phase == wire::Phase::kEnded) {
      if (!is_current || logs_in_parts_.contains(name)) link_into(folder_.outbox() / kStoredLogs / name, spool);
    } else if (!is_current) {
      copy_stretch(spool, sent, size, folder_.outbox() / kStoredLogs / stored_log_part(state.attempt, stream, sent));
      if (sent > 0) logs_in_parts_.insert(name);
    }
  }
  return sizes;
}

// A running job may change a file while it travels, so it is copied first, if that leaves the job enough of its disk.
void StoreWriter::add_file(const Entry& entry, const fs::path& place, bool may_change) {
  const fs::path original = folder_.work() / entry.path;
  if (!may_change || entry.size > fs::space(folder_.root).available / 3) return link_into(place / entry.path, original);
  Tree outbox(place);
  Batcher copier([&outbox](const Batch& batch) { unpack(batch, outbox); });
  const Fd file = try_open_file(original, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const bool is_whole = copier.add(entry, 0, read_unchanged(file.get(), entry));
  copier.flush();
  if (!is_whole) outbox.remove(entry.path);
}

bool StoreWriter::is_sound(const Entry& entry, const fs::path& place) const {
  const fs::path file = place / entry.path;
  return fs::is_symlink(file) ? Tree(folder_.work()).look_at(entry.path) == entry : path_exists(file);
}

// Sends what the store lacks, overwriting nothing that `state` lists. Returns what has gone to the spare place.
Manifest StoreWriter::send_news(Listing& listing, const RunState& state) {
  const bool is_running = state.job.phase != wire::Phase::kEnded;
  const bool needs_spares = is_running || state.terms.spot;  // else the disk outlasts a pass that is cut short
  std::map<std::string, const char*> places;
  for (const Entry& entry : listing.entries) {
    may_be_there_[entry.path] = entry;
    const bool is_in_results = stored_.contains(entry.path) && !spares_.contains(entry.path);
    if (!entry.is_file() || (is_in_results && stored_[entry.path] == entry)) continue;
    const char* place = places[entry.path] = is_in_results && needs_spares ? kStoredSpares : kStoredResults;
    has_used_spares_ = has_used_spares_ || (is_in_results && needs_spares);
    add_file(entry, folder_.outbox() / place, is_running);
  }
  const LogSizes log_sizes = add_logs(state);
  send_outbox();
  log_sizes_ = log_sizes;

  set_apart(listing, [&](const Entry& entry) {
    return places.contains(entry.path) && !is_sound(entry, folder_.outbox() / places[entry.path]);
  });
  hold_back_unfinished(listing, checkpoints_);
  Manifest spares;
  for (const Entry& entry : listing.entries) {
    stored_[entry.path] = entry;
    spares_.erase(entry.path);
    if (places.contains(entry.path) && places[entry.path] == std::string_view(kStoredSpares)) spares.push_back(entry);
  }
  for (const Entry& entry : spares) spares_.insert(entry.path);
  return spares;
}

void StoreWriter::send_to_own_places(const Manifest& spares) {
  const fs::path results = folder_.outbox() / kStoredResults;
  remove_tree(results);
  remove_tree(folder_.outbox() / kStoredLogs);
  for (const Entry& entry : spares) {
    fs::create_directories((results / entry.path).parent_path());
    fs::rename(folder_.outbox() / kStoredSpares / entry.path, results / entry.path);
  }
  remove_tree(folder_.outbox() / kStoredSpares);
  send_outbox();
  for (const Entry& entry : spares) {
    if (is_sound(entry, results)) spares_.erase(entry.path);
  }
}

void StoreWriter::forget_deleted(const Listing& listing, const RunState& state) {
  const Manifest gone = missing_from(listing.entries, manifest_of(stored_));
  for (const Entry& entry : state.job.has_succeeded() ? gone : superseded(gone, listing)) {
    stored_.erase(entry.path);
    spares_.erase(entry.path);
  }
}

void StoreWriter::remove_unlisted() {
  const Manifest gone = missing_from(manifest_of(stored_), manifest_of(may_be_there_));
  std::set<std::string_view> folders;
  for (const Entry& entry : gone) {
    const std::string key = fmt::format("{}/{}", kStoredResults, entry.path);
    const auto next = stored_.lower_bound(entry.path + "/");
    if (entry.is_folder() && (next == stored_.end() || !next->first.starts_with(entry.path + "/")))
      folders.insert(entry.path);
    const bool is_there = !folders.contains(parent_of(entry.path)) && (entry.is_file() || folders.contains(entry.path));
    if (is_there && !try_to_remove(entry.is_file() ? key : key + "/")) return;
    may_be_there_.erase(entry.path);
  }
}

void StoreWriter::pass(const RunState& state) {
  // What may be overwritten follows from the `state` that is there, so that has to be the one that was meant.
  if (is_state_unsure_) s3({"cp", folder_.root / kStoredState, fmt::format("{}/{}", url_, kStoredState)});
  remove_tree(folder_.outbox());
  Listing listing = list_results(folder_, state);
  const Manifest spares = send_news(listing, state);
  forget_deleted(listing, state);
  send_state(state);
  if (!spares.empty()) {
    send_to_own_places(spares);
    send_state(state);
  }
  remove_tree(folder_.outbox());
  if (state.job.ending == wire::Ending::kReclaimed && !listing.busy.empty()) {
    for (const std::string& path : listing.busy)
      link_into(folder_.outbox() / stored_unfinished(state.attempt) / path, folder_.work() / path);
    send_outbox();
    send_state(state, listing.busy);
  }
  remove_unlisted();
  if (state.job.phase != wire::Phase::kEnded) return;
  if (has_used_spares_ && spares_.empty()) try_to_remove(fmt::format("{}/", kStoredSpares));
  if (!logs_in_parts_.empty()) try_to_remove(fmt::format("{}/{}/", kStoredLogs, stored_log_parts_of(state.attempt)));
}

}  // namespace rrun::agent
