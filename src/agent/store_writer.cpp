#include "agent/store_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "agent/harvest.hpp"
#include "base/files.hpp"
#include "sync/checkpoints.hpp"
#include "sync/unpacker.hpp"
#include "wire/store.hpp"

namespace rrun::agent {

StoreWriter::StoreWriter(RunFolder folder, const wire::Start& start)
    : folder_(std::move(folder)), url_(start.store), interval_(start.store_every), next_pass_at_(now() + interval_) {}

void StoreWriter::tend() {
  if (pass_.valid() && pass_.wait_for(0s) == std::future_status::ready) {
    pass_ = {};  // one that failed is made up for by the next
    next_pass_at_ = now() + interval_;
  }
  if (!pass_.valid() && now() >= next_pass_at_)
    pass_ = std::async(std::launch::async, [this] { pass(Board(folder_).read()); });
}

std::string StoreWriter::finish(const wire::JobStatus& end, const Checkpoint& meanwhile) {
  const auto wait = [&] {
    while (pass_.valid() && pass_.wait_for(kCheckpointInterval) != std::future_status::ready) meanwhile();
  };
  abandoned_ = true;
  wait();
  abandoned_ = false;
  RunState state = Board(folder_).read();
  state.job = end;
  for (int attempt = 1;; ++attempt) {
    pass_ = std::async(std::launch::async, [&] { pass(state); });
    wait();
    try {
      pass_.get();
      return {};
    } catch (const std::exception& failure) {
      if (attempt == 3) return fmt::format("the store is not complete: {}", failure.what());
    }
  }
}

void StoreWriter::s3(const Words& arguments) {
  run_aws_s3(arguments, "write to " + url_, "", [this] {
    if (abandoned_) throw Cancelled();
  });
}

// While the job runs a file is copied first, so that no object is ever torn. Returns those that changed meanwhile.
Words StoreWriter::fill_outbox(const Manifest& entries, bool is_final) {
  Tree outbox(folder_.outbox() / kStoredResults);
  Batcher copier([&outbox](const Batch& batch) { unpack(batch, outbox); });
  Words changed;
  for (const Entry& entry : entries) {
    if (!entry.is_file() || (stored_.contains(entry.path) && stored_[entry.path] == entry)) continue;
    if (is_final) {
      fs::create_directories((outbox.root() / entry.path).parent_path());
      fs::create_symlink(folder_.work() / entry.path, outbox.root() / entry.path);
      continue;
    }
    const Fd file = try_open_file(folder_.work() / entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!copier.add(entry, 0, read_unchanged(file.get(), entry))) changed.push_back(entry.path);
  }
  copier.flush();
  return changed;
}

void StoreWriter::remove_unlisted() {
  Manifest gone;
  for (const auto& [path, entry] : may_be_there_) {
    if (!stored_.contains(path)) gone.push_back(entry);
  }
  std::set<std::string_view> folders;
  for (const Entry& entry : gone) {
    const std::string url = fmt::format("{}/{}/{}", url_, kStoredResults, entry.path);
    const bool went_with_its_folder = folders.contains(parent_of(entry.path));
    const auto next = stored_.lower_bound(entry.path + "/");
    if (entry.is_folder() && (next == stored_.end() || !next->first.starts_with(entry.path + "/")))
      folders.insert(entry.path);
    try {
      if (!went_with_its_folder && folders.contains(entry.path)) s3({"rm", url + "/", "--recursive"});
      if (!went_with_its_folder && entry.is_file()) s3({"rm", url});
      may_be_there_.erase(entry.path);
    } catch (const Error&) {
      return;  // a role that may not delete leaves old checkpoints, which `state` no longer lists
    }
  }
}

void StoreWriter::pass(const RunState& state) {
  const bool is_final = state.job.phase == wire::Phase::kEnded;
  remove_tree(folder_.outbox());
  Listing listing = list_results(folder_, state);
  const Words changed = fill_outbox(listing.entries, is_final);
  append(listing.busy, changed);
  std::erase_if(listing.entries, [&](const Entry& entry) { return std::ranges::count(changed, entry.path) > 0; });
  hold_back_unfinished(listing);
  for (const std::string& path : listing.busy) remove_tree(folder_.outbox() / kStoredResults / path);
  const fs::path logs = folder_.outbox() / kStoredLogs;
  fs::create_directories(logs);
  fs::create_symlink(folder_.stdout_spool(), logs / stored_log_name(state.attempt, "stdout"));
  fs::create_symlink(folder_.stderr_spool(), logs / stored_log_name(state.attempt, "stderr"));
  for (const Entry& entry : listing.entries) may_be_there_[entry.path] = entry;
  s3({"cp", folder_.outbox(), url_, "--recursive"});
  remove_tree(folder_.outbox());

  Manifest gone;
  for (const auto& [path, entry] : stored_) {
    if (find_entry(listing.entries, path) == nullptr) gone.push_back(entry);
  }
  const bool has_succeeded = is_final && state.job.ending == wire::Ending::kExited && state.job.exit_code == 0;
  if (!has_succeeded) gone = superseded(gone, listing);
  for (const Entry& entry : gone) stored_.erase(entry.path);
  for (const Entry& entry : listing.entries) stored_[entry.path] = entry;
  StoredRun run{state.attempt, state.job};
  for (const auto& item : stored_) run.results.push_back(item.second);
  write_file_atomically(folder_.root / kStoredState, encode_stored_run(run));
  s3({"cp", folder_.root / kStoredState, fmt::format("{}/{}", url_, kStoredState)});
  remove_unlisted();
}

}  // namespace rrun::agent
