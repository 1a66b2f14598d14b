#include "agent/keep/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/container/docker.hpp"
#include "agent/container/warm_container.hpp"
#include "agent/deps/tools.hpp"
#include "agent/ec2/spot_watch.hpp"
#include "agent/files/input_changes.hpp"
#include "agent/files/store_writer.hpp"
#include "agent/files/workspace.hpp"
#include "agent/keep/job_streams.hpp"
#include "agent/keep/metric_watch.hpp"
#include "agent/keep/notifier.hpp"
#include "agent/keep/peers.hpp"
#include "agent/keep/sampler.hpp"
#include "agent/os/control_group.hpp"
#include "agent/os/processes.hpp"
#include "agent/ranks/rank.hpp"
#include "agent/state/device_claims.hpp"
#include "agent/state/guard.hpp"
#include "agent/state/run_state.hpp"
#include "base/bell.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "wire/channel.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

using wire::Ending;
using wire::Phase;

constexpr Seconds kInitOverdue = 10s;  // past the grace period
constexpr std::size_t kLongestDetail = 1500;
constexpr std::size_t kLongestStoreProblem = 600;
constexpr Seconds kLongestSilenceOfKeeper = 3min;  // longer than NFS caches a file

// Space that is given back when the job ends, for its last output and for collecting from a disk that it filled.
constexpr off_t kBallastSize = 16 * kMiB;

struct Conclusion {
  Ending ending = Ending::kExited;
  int exit_code = 0;
  std::string detail;
  std::optional<RankFailure> first_failure;
  bool ran_out_of_memory = false;
  Instant at = now();
};

wire::JobStatus status_after(const wire::JobStatus& running, const Conclusion& end) {
  wire::JobStatus job{Phase::kEnded,      end.ending, end.exit_code, end.detail.substr(0, kLongestDetail),
                      running.started_at, end.at};
  job.ran_out_of_memory = end.ran_out_of_memory;
  job.processor_time = running.processor_time;
  if (end.first_failure) job.failed_rank = end.first_failure->rank;
  if (end.first_failure) job.rank_failed_at = end.first_failure->at;
  return job;
}

// The lock alone will not do: hosts that share a home folder may not share locks, and a job that is wrongly taken for
// dead is collected and removed.
bool keeper_lives(const RunFolder& folder, const RunState& state) {
  if (state.keeper_pid == 0) return false;
  if (!state.terms.guarded && state.keeper_host != host_name())
    return now() < state.job.ended_at + kLongestSilenceOfKeeper;
  const Words words = split(read_if_any(fmt::format("/proc/{}/cmdline", state.keeper_pid), kMiB), '\0');
  return words.size() == 3 && words[1] == "keep" && words[2] == folder.root;
}

void record_end(const RunFolder& folder, const Conclusion& end) {
  RunStateFile(folder).update([&](RunState& state) {
    if (state.job.phase == Phase::kRunning) state.job = status_after(state.job, end);
  });
}

class Keeper {
 public:
  Keeper(const RunFolder& folder, wire::Start start, Notifier& notifier)
      : folder_(folder),
        start_(std::move(start)),
        notifier_(notifier),
        state_file_(folder),
        claim_(claims::share(folder.run_id())),
        peers_(start_.group),
        output_(folder),
        stdin_(start_.has_input ? make_named_pipe(folder.stdin_pipe()) : Fd()),
        sampler_(folder.samples(), folder.tree(), start_.vendor, start_.devices, start_.granted_cpus) {
    if (state_file_.read().terms.spot && !start_.is_in_pod)
      spot_watch_ = std::jthread(watch_for_spot_notice, std::ref(has_notice_));
    if (!start_.store.empty()) store_.emplace(folder, start_);
    if (start_.role == wire::Role::kJob) metrics_.emplace(folder, start_);
  }

  Conclusion run() {
    const auto count_memory_kills = start_.granted_cpus > 0 ? control_group::out_of_memory_count : out_of_memory_count;
    const std::string memory_kills_before = count_memory_kills();
    attend_to_job();
    Conclusion end = conclude();
    // The rank's own status says more than the launcher's, and may be why another node stopped this one.
    const auto failure = first_rank_failure(folder_);
    if (failure && (end.ending == Ending::kOtherNode || (end.ending == Ending::kExited && end.exit_code != 0)))
      end = {Ending::kExited, failure->status, "", failure};
    end.ran_out_of_memory = count_memory_kills() != memory_kills_before;
    claim_.close();
    peers_.announce(end.ending == Ending::kExited && end.exit_code == 0 ? Peers::State::kSucceeded
                                                                        : Peers::State::kFailed);
    peers_.linger();
    if (metrics_) finish_metrics();
    if (start_.image.empty() && !start_.inputs.empty()) look_at_inputs(end);
    if (store_) finish_store(end);
    if (folder_.has_workspace()) warm_container::stay_until(folder_, now() + 1h);
    return end;
  }

 private:
  void attend_to_job() {
    start_.variables[split_assignment(folder_.process_mark()).name] = folder_.run_id();
    InitLink init(folder_, start_);
    while (!init.has_ended() && now() < stopping_since_ + start_.grace + kInitOverdue) {
      pump(init);
      if (now() >= next_check_) check_terms();
      if (stop_reason_) init.tell_to_stop();
    }
    pump(init);
    complaints_ = init.complaints();
  }

  void pump(InitLink& init) {
    std::array<pollfd, 4> streams = {{{output_.sources()[0], POLLIN, 0},
                                      {output_.sources()[1], POLLIN, 0},
                                      {init.source(), POLLIN, 0},
                                      {Bell::descriptor(), POLLIN, 0}}};
    ::poll(streams.data(), streams.size(), init.source() >= 0 ? 100 : 1);
    if (output_.pump()) ring_bells(folder_.root, News::kOutput);
    if (streams[3].revents != 0 && Bell::has_rung()) next_check_ = {};
    if (streams[2].revents != 0) init.read_complaints();
    // Only once the job has the pipe open, or what is in it would be gone.
    if (stdin_ && path_exists(folder_.stdin_ended()) && path_exists(folder_.job_pid())) stdin_.close();
  }

  void finish_metrics() {
    metrics_->finish([this] {
      if (now() >= next_renewal_) renew();
    });
    notifier_.tell_of_divergence(state_file_.read());
  }

  void look_at_inputs(Conclusion& end) {
    const Background<std::string> changes([this, state = state_file_.read()](const CancelCheck&) {
      return save_input_changes(folder_, state, start_.inputs);
    });
    while (!changes.ends_within(1s)) renew();
    if (!changes.get().empty()) end.detail += (end.detail.empty() ? "" : "\n") + changes.get();
  }

  // The job counts as running meanwhile, so that neither the guard nor the client ends the machine.
  void finish_store(Conclusion& end) {
    const std::string problem = store_->finish(status_after(state_file_.read().job, end), [this] {
      if (now() >= next_renewal_) renew();
    });
    if (!problem.empty()) end.detail += (end.detail.empty() ? "" : "; ") + problem;
  }

  RunState renew() {
    next_renewal_ = now() + 2s;
    return state_file_.update([this](RunState& state) {
      if (state.job.phase == Phase::kEnded) return;  // another pod has given this one up for lost
      state.job.ended_at = now();
      state.job.processor_time = processor_time_since_boot() - processor_time_before_;
      state.has_spot_notice = has_notice_;
      state.keeper_host = host_name();
      state.keeper_pid = ::getpid();
      state.store_problem = store_ ? store_->problem().substr(0, kLongestStoreProblem) : "";
    });
  }

  bool has_idled_too_long(const RunState& state) {
    if (!is_finite(state.terms.idle_timeout) || now() < next_idle_check_) return false;
    next_idle_check_ = now() + 500ms;
    return now() >= idle_since(folder_, start_, state, sampler_).value_or(kNever) + state.terms.idle_timeout;
  }

  void check_terms() try {
    next_check_ = now() + kCancelCheckInterval;
    if (start_.is_in_pod && has_notice_of_cluster()) has_notice_ = true;
    const bool has_notice = has_notice_;
    const RunState state = now() >= next_renewal_ || (has_notice && !stop_reason_) ? renew() : state_file_.read();
    if (store_) store_->poll();
    notifier_.poll(state);
    if (!start_.image.empty()) tool_fetcher_.poll(folder_, start_);
    // Nothing can stop a job that has ended.
    if (stop_reason_ || path_exists(folder_.exited()) || exit_status::read(folder_) >= 0) return;
    if (start_.group.serves_lead && peers_.lead_has_succeeded()) stop_reason_ = Ending::kExited;
    if (const auto trouble = peers_.trouble()) {
      stop_reason_ = Ending::kOtherNode;
      stop_detail_ = *trouble;
    }
    if (has_idled_too_long(state)) stop_reason_ = Ending::kIdle;
    if (has_notice) stop_reason_ = Ending::kReclaimed;
    if (const StopTime limit = stop_time(state); now() >= limit.at) stop_reason_ = limit.reason;
    if (state.cancel_requested) stop_reason_ = Ending::kCancelled;
    if (interruptions() > 0 || state.job.phase == Phase::kEnded) stop_reason_ = Ending::kInterrupted;
    if (stop_reason_) stopping_since_ = now();
    if (stop_reason_ && stop_reason_ != Ending::kExited) peers_.announce(Peers::State::kFailed);
  } catch (const std::exception&) {
    // A disk that fails for a moment must not end the job. If it goes on failing, the guard steps in.
  }

  Conclusion conclude() {
    const int said = exit_status::read(folder_);
    if (said < 0 || start_.role == wire::Role::kController) kill_remains(folder_, state_file_.read());
    ::unlink(folder_.ballast().c_str());
    const bool whole = output_.finish();
    if (stop_reason_ && stop_reason_ != Ending::kInterrupted) return {*stop_reason_, 0, stop_detail_};
    if (stop_reason_ || said == exit_status::kShutDown)
      return {Ending::kInterrupted, 0, "the machine or Docker shut down"};
    if (said == exit_status::kNotEntered) return {Ending::kCouldNotRun, 0, last_lines(complaints_, 6)};
    if (said == exit_status::kRunning) return {Ending::kInterrupted, 0, "its container or rrun's agent was killed"};
    if (path_exists(folder_.installing()))
      return {Ending::kExited, said,
              fmt::format("the packages of {} {}", printable(start_.deps["file"]), kNotInstalled)};
    if (!path_exists(folder_.baseline()))
      return {said == 0 ? Ending::kCouldNotRun : Ending::kExited, said, "--setup ended before the command could start"};
    return {Ending::kExited, said, whole ? "" : "the end of the output is missing, because the machine's disk is full"};
  }

  RunFolder folder_;
  wire::Start start_;
  Notifier& notifier_;
  RunStateFile state_file_;
  Bell bell_{folder_.root};
  Fd claim_;
  Peers peers_;
  JobOutput output_;
  Fd stdin_;
  ToolFetcher tool_fetcher_;
  Sampler sampler_;
  std::atomic<bool> has_notice_ = false;
  std::jthread spot_watch_;  // ends before the field above does
  std::optional<StoreWriter> store_;
  std::optional<MetricWatch> metrics_;
  Seconds processor_time_before_ = processor_time_since_boot();
  Instant next_idle_check_;
  std::string complaints_;
  Instant next_check_;
  Instant next_renewal_;
  Instant stopping_since_ = kNever;
  std::optional<Ending> stop_reason_;
  std::string stop_detail_;
};

void prepare_folder(const RunFolder& folder, const wire::Start& start) {
  for (const auto& [file, patterns] :
       {std::pair(folder.outputs(), start.outputs), std::pair(folder.checkpoints(), start.checkpoints)})
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(), join(patterns, {"\0", 1}), file.native());
  exit_status::write(folder, exit_status::kNotEntered);
  open_file(folder.warnings(), O_WRONLY | O_CREAT);
  if (!start.tools.empty()) fs::create_directory(folder.tool_requests());
  if (!start.image.empty() && start.container.empty()) {  // the container may run as any user
    for (const fs::path& path : {folder.tree(), folder.work(), folder.control_folder(), folder.kept(),
                                 folder.exit_status(), folder.warnings(), folder.tool_requests()})
      ::chmod(path.c_str(), 0777);
  }
  ::fallocate(open_file(folder.ballast(), O_WRONLY | O_CREAT).get(), 0, 0, kBallastSize);
}

}  // namespace

void wait_for_start_under_way(const RunFolder& folder) {
  while (file_lock::is_held(folder.keeper_lock()) && RunStateFile(folder).read().job.phase == Phase::kWaiting)
    pause(20ms);
}

void start_keeper(const RunFolder& folder, wire::Start start, std::uint64_t connection) {
  const Fd lock = file_lock::try_acquire(folder.keeper_lock());
  RunStateFile state_file(folder);
  if (!lock || state_file.read().job.phase != Phase::kWaiting) return;
  if (state_file.read().connection != connection) throw wire::LinkLost("superseded");
  prepare_work_folder(folder, state_file.read(), start);
  spawn_keeper(folder, start, lock);
}

void spawn_keeper(const RunFolder& folder, const wire::Start& start, const Fd& lock) {
  prepare_folder(folder, start);
  RunStateFile(folder).update([&](RunState& state) {
    state.role = start.role;
    if (start.is_in_pod) state.keeper_host = host_name();
    state.scratch = start.variables.at("RRUN_SCRATCH");
    state.image = start.container.empty() ? start.image : "";
    state.job = {.phase = Phase::kRunning, .started_at = now(), .ended_at = now()};
  });
  Pipe orders = make_pipe();
  Process({{own_executable(), "keep", folder.root}},
          {.input = orders.read_end.get(), .extra = lock.get(), .own_session = true})
      .release();
  orders.read_end.close();
  wire::Channel(Fd(), std::move(orders.write_end)).send(start);
}

int keep(const RunFolder& folder) {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  wake_on_child_exit();
  Conclusion end;
  std::optional<Notifier> notifier;
  try {
    auto start = std::get<wire::Start>(wire::Channel(Fd(STDIN_FILENO), Fd()).receive());
    if (start.is_in_pod && start.granted_cpus == 0)
      start.granted_cpus = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
    notifier.emplace(folder, start);
    end = Keeper(folder, std::move(start), *notifier).run();
  } catch (const std::exception& error) {
    end = {Ending::kCouldNotRun, 0, error.what()};
  }
  record_end(folder, end);
  ::close(kExtraDescriptor);  // the keeper's lock
  if (notifier) notifier->stay_after_end();
  return 0;
}

void notice_dead_keeper(const RunFolder& folder) {
  const RunState state = RunStateFile(folder).read();
  if (state.job.phase != Phase::kRunning) return;
  // A pod on a node that is out of touch may hold the lock for ever.
  const bool is_of_earlier_pod = state.terms.in_pod && !is_one_of(state.keeper_host, {"", host_name()});
  const auto is_locked = [&] { return file_lock::is_held(folder.keeper_lock()); };
  if (!is_of_earlier_pod && (is_locked() || keeper_lives(folder, state) || is_locked())) return;
  if (RunStateFile(folder).read().job.phase != Phase::kRunning) return;  // it has only just ended
  kill_remains(folder, state);
  ::unlink(folder.ballast().c_str());
  record_end(folder,
             {.ending = is_of_earlier_pod && has_notice_of_cluster() ? Ending::kReclaimed : Ending::kInterrupted,
              .detail = "the machine restarted or powered off, or rrun's agent was killed",
              .at = state.job.ended_at});
}

void kill_remains(const RunFolder& folder, const RunState& state) {
  if (const auto docker = state.image.empty() ? std::nullopt : Docker::find()) {
    // A dev machine's container holds what the user has installed.
    if (state.role == wire::Role::kDev) run_to_end({docker->command({"kill", folder.container()})}, 60s);
    if (state.role != wire::Role::kDev) docker->remove_container(folder.container());
  }
  signal_all(processes_with_variable(folder.process_mark()), SIGKILL);
  if (exit_status::read(folder) == exit_status::kRunning) exit_status::write(folder, exit_status::kShutDown);
}

}  // namespace rrun::agent
