#include "run/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "run/copy_results.hpp"
#include "run/policy.hpp"
#include "wire/store.hpp"

namespace rrun {
namespace {

using enum Fact::Kind;

class StoreReader {
 public:
  StoreReader(RunRecord run, Checkpoint checkpoint)
      : run_(std::move(run)), url_(run_.job.store + "/" + run_.id), checkpoint_(std::move(checkpoint)) {}

  // Nothing if the machine has not made its first pass.
  std::optional<StoredRun> state() try {
    const TemporaryFolder scratch;
    s3({"cp", fmt::format("{}/{}", url_, kStoredState), scratch.path() / kStoredState});
    return decode_stored_run(read_file(scratch.path() / kStoredState, 4 * kGiB));
  } catch (const Error& error) {
    if (contains_any(error.what(), {"(404)", "NoSuchKey"})) return std::nullopt;
    throw;
  }

  // Those of earlier attempts are here already, unless nothing is.
  void copy_logs(const RunFiles& files, int last_attempt) {
    const fs::path copies = files.root / kStoredLogs;
    s3({"cp", fmt::format("{}/{}/", url_, kStoredLogs), copies, "--recursive"});
    for (const auto& [stream, local, before] : {std::tuple("stdout", files.stdout_log(), run_.stdout_before),
                                                std::tuple("stderr", files.stderr_log(), run_.stderr_before)}) {
      const Fd log = open_file(local, O_WRONLY | O_CREAT | O_APPEND);
      std::uint64_t start = before;
      for (int attempt = before == 0 ? 1 : run_.attempts; attempt <= last_attempt; ++attempt) {
        const Fd copy = try_open_file(copies / stored_log_name(attempt, stream), O_RDONLY);
        const std::uint64_t end = start + (copy ? size_of(copy.get()) : 0);
        while (size_of(log.get()) < end)
          write_all(log.get(), read_at(copy.get(), size_of(log.get()) - start, kMiB), local.native());
        start = end;
      }
    }
    remove_tree(copies);
  }

  // Fails unless all that `stored` lists is here afterwards.
  void copy_results(const RunFiles& files, StoredRun stored) {
    ResultsFolder folder = open_results(run_, files);
    const Manifest received = folder.received();
    const bool is_final = stored.job.phase == wire::Phase::kEnded;
    std::erase_if(stored.results, [&](const Entry& entry) {  // the mirror may be ahead of the store
      const Entry* here = find_entry(received, entry.path);
      return !is_final && here != nullptr && here->changed_ns > entry.changed_ns;
    });
    const fs::path copies = fs::path(run_.job.results) / (".rrun-store-" + run_.id);
    const std::vector<Wanted> wanted = folder.wanted(stored.results);
    if (!wanted.empty()) s3({"sync", fmt::format("{}/{}/", url_, kStoredResults), copies, "--exact-timestamps"});
    Batcher batcher([&folder](const Batch& batch) { folder.stage(batch); });
    for (const Wanted& file : wanted) {
      const Fd copy = is_safe_path(file.entry.path) ? try_open_file(copies / file.entry.path, O_RDONLY) : Fd();
      if (!copy || size_of(copy.get()) != file.entry.size) continue;
      batcher.add(file.entry, 0,
                  [&copy](std::uint64_t offset, std::uint64_t length) { return read_at(copy.get(), offset, length); });
      fs::remove(copies / file.entry.path);
    }
    batcher.flush();
    remove_tree(copies);
    const Words missing = folder.publish(stored.results).missing;
    if (is_final && !missing.empty()) {
      throw Error(fmt::format("{} lacks {}, such as {}", url_, count_of(missing.size(), "result file"),
                              printable(missing.front())),
                  "Check what has deleted them.");
    }
    if (is_final && stored.job.ending == wire::Ending::kExited && stored.job.exit_code == 0)
      follow_deletions(folder, {stored.results}, true);
  }

 private:
  void s3(Words arguments) {
    const AwsOptions& aws = run_.job.aws;
    if (!aws.profile.empty()) append(arguments, {"--profile", aws.profile});
    if (!aws.region.empty()) append(arguments, {"--region", split(aws.region, ',').front()});
    run_aws_s3(arguments, "read " + url_, "Check your AWS credentials, and that they may read that bucket.",
               checkpoint_);
  }

  RunRecord run_;
  std::string url_;
  Checkpoint checkpoint_;
};

bool is_whole(const std::optional<StoredRun>& stored, const RunRecord& run) {
  return stored && stored->job.phase == wire::Phase::kEnded && stored->attempt >= run.attempts;
}

void record_as_collected(RunRecord& run, const StoredRun& stored) {
  run.life = after(run.life, {.kind = kJobStarted, .at = stored.job.started_at});
  run.life = after(run.life, end_of_job({.job = stored.job, .clock = now()}, run, false));
  run.life = after(run.life, {kCollected});
  run.result_files = count_files(stored.results);
  run.result_bytes = total_size(stored.results);
  run.busy_files = 0;
}

bool wants_relaunch(const StoredRun& stored, const RunRecord& run) {
  return stored.job.ending == wire::Ending::kReclaimed && may_relaunch(run, false);
}

}  // namespace

bool collect_from_store(Session& session, Presence presence) try {
  if (session.job().store.empty() || session.stage() == Stage::kPreparing || session.run().kind == RunKind::kDev)
    return false;
  StoreReader reader(session.run(), {});
  const std::optional<StoredRun> stored = reader.state();
  const bool has_all = is_whole(stored, session.run());
  if (!stored || stored->attempt < session.run().attempts || (!has_all && presence != Presence::kGone)) return false;
  session.events().begin("collect", "Collecting results from " + session.job().store);
  reader.copy_logs(session.files(), stored->attempt);
  reader.copy_results(session.files(), *stored);
  session.events().end(fmt::format("Collected {} from the store", count_of(count_files(stored->results), "file")));
  if (!has_all) return false;
  const bool relaunches = wants_relaunch(*stored, session.run());
  session.update([&](RunRecord& run) {
    run.machine_was_taken = relaunches;
    if (!relaunches) record_as_collected(run, *stored);
  });
  return !relaunches;
} catch (const Error& error) {
  if (presence == Presence::kGone) throw;  // it is the only copy, so the run must wait for it
  session.events().warn(fmt::format("{}\nCollecting from the instance instead.", error.what()));
  return false;
}

bool note_if_stored(Ledger& ledger, const std::string& run_id) {
  const RunRecord run = ledger.run(run_id);
  if (run.job.store.empty() || run.kind != RunKind::kJob || run.life.stage == Stage::kPreparing ||
      run.life.stage >= Stage::kCollected)
    return false;
  const std::optional<StoredRun> stored = StoreReader(run, {}).state();
  if (!is_whole(stored, run) || wants_relaunch(*stored, run)) return false;
  ledger.update_run(run_id, [&](RunRecord& changed) {
    record_as_collected(changed, *stored);
    changed.only_in_store = true;
  });
  return true;
}

void bring_from_store(Ledger& ledger, const std::string& run_id, Portion portion, const Checkpoint& checkpoint) {
  const RunRecord run = ledger.run(run_id);
  const bool is_behind =
      portion == Portion::kLogs && run.life.stage > Stage::kPreparing && run.life.stage < Stage::kEnded;
  if (run.job.store.empty() || !(run.only_in_store || run.life.results_lost || is_behind)) return;
  const RunFiles files = ledger.home().run(run_id);
  make_private_folder(files.root);
  const Fd lock = file_lock::try_acquire(is_behind ? files.supervisor_lock() : files.root / "store.lock");
  if (!lock && is_behind) return;
  if (!lock) throw Error(fmt::format("another command is fetching run {} from the store", run_id), "Wait for it.");
  StoreReader reader(run, checkpoint);
  const std::optional<StoredRun> stored = reader.state();
  if (!stored && run.only_in_store)
    throw Error(fmt::format("run {} is no longer in {}", run_id, run.job.store), "Check what has deleted it.");
  if (!stored) return;
  reader.copy_logs(files, stored->attempt);
  if (portion == Portion::kLogs) return;
  reader.copy_results(files, *stored);
  ledger.update_run(run_id, [&](RunRecord& changed) {
    changed.only_in_store = false;
    changed.life.results_lost = !is_whole(stored, run);
    changed.result_files = count_files(stored->results);
    changed.result_bytes = total_size(stored->results);
  });
}

RunRecord find_in_store(const std::string& store, const std::string& run_id, const AwsOptions& aws,
                        const Checkpoint& checkpoint) {
  RunRecord run;
  run.id = run.machine_id = run_id;
  run.job.name = "stored";
  run.job.store = store;
  run.job.aws = aws;
  const std::optional<StoredRun> stored = is_plain(run_id, "") ? StoreReader(run, checkpoint).state() : std::nullopt;
  if (!stored)
    throw Error(fmt::format("there is no run {} in {}", in_quotes(run_id), store),
                fmt::format("Give its whole id: aws s3 ls {}/", store));
  run.life = {.stage = Stage::kStarting, .created_at = stored->job.started_at};
  run.attempts = stored->attempt;
  run.only_in_store = true;
  if (is_whole(stored, run)) {
    record_as_collected(run, *stored);
  } else {
    run.life = after(run.life, {kMachineLost,
                                Outcome::kLost,
                                {"the store holds the run only up to " + to_local_time(stored->job.ended_at),
                                 "If it is still running, fetch it again later."}});
  }
  run.life = after(run.life, {.kind = kReleased, .at = stored->job.ended_at});
  return run;
}

}  // namespace rrun
