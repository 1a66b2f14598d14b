#include "agent/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/board.hpp"
#include "agent/claims.hpp"
#include "agent/deadlines.hpp"
#include "agent/docker.hpp"
#include "agent/peers.hpp"
#include "agent/processes.hpp"
#include "agent/rank.hpp"
#include "agent/spool.hpp"
#include "agent/verdict.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {
namespace {

using wire::Ending;
using wire::Phase;

constexpr Seconds kInitOverdue = 10s;  // past the grace period
constexpr std::size_t kLongestDetail = 1500;

// Space that is given back when the job ends, for its last output and for collecting from a disk that it filled.
constexpr off_t kBallastSize = 16 * kMiB;

struct Conclusion {
  Ending ending = Ending::kExited;
  int exit_code = 0;
  std::string detail;
  std::optional<RankFailure> first_failure;
  bool ran_out_of_memory = false;
};

void record_end(const RunFolder& folder, const Conclusion& end, Instant at) {
  Board(folder).update([&](RunState& state) {
    if (state.job.phase != Phase::kRunning) return;
    state.job = {Phase::kEnded,        end.ending, end.exit_code, end.detail.substr(0, kLongestDetail),
                 state.job.started_at, at};
    state.job.ran_out_of_memory = end.ran_out_of_memory;
    if (!end.first_failure) return;
    state.job.failed_rank = end.first_failure->rank;
    state.job.rank_failed_at = end.first_failure->at;
  });
}

class Keeper {
 public:
  Keeper(const RunFolder& folder, wire::Start start)
      : folder_(folder),
        start_(std::move(start)),
        board_(folder),
        claim_(claims::share(folder.run_id())),
        peers_(start_.group),
        stdout_(folder.stdout_pipe(), folder.stdout_spool()),
        stderr_(folder.stderr_pipe(), folder.stderr_spool()) {}

  Conclusion run() {
    const std::string memory_kills_before = out_of_memory_count();
    attend_to_job();
    Conclusion end = conclude();
    // The rank's own status says more than the launcher's, and may be why another node stopped this one.
    const auto failure = first_rank_failure(folder_);
    if (failure && (end.ending == Ending::kOtherNode || (end.ending == Ending::kExited && end.exit_code != 0))) {
      end = {Ending::kExited, failure->status, "", failure};
    }
    end.ran_out_of_memory = out_of_memory_count() != memory_kills_before;
    claim_.close();
    peers_.announce(end.ending == Ending::kExited && end.exit_code == 0 ? Peers::State::kSucceeded
                                                                        : Peers::State::kFailed);
    peers_.linger();
    return end;
  }

 private:
  void attend_to_job() {
    Pipe orders = make_pipe();
    Pipe complaints = make_pipe();
    const Words words = start_.image.empty() ? Words{own_executable(), "init", folder_.root}
                                             : Docker::require().run_command(folder_, start_);
    Process init({words}, {.input = orders.read_end.get(), .errors = complaints.write_end.get(), .own_session = true});
    orders.read_end.close();
    complaints.write_end.close();
    complaints_pipe_ = std::move(complaints.read_end);
    wire::Channel to_init(Fd(), std::move(orders.write_end));
    try {
      start_.variables[split_assignment(folder_.process_mark()).name] = folder_.run_id();
      to_init.send(start_);
    } catch (const wire::LinkLost&) {
      // It has failed already, and says why on stderr.
    }
    while (!init.wait_for(0s) && now() < stopping_since_ + start_.grace + kInitOverdue) {
      pump();
      if (now() >= next_check_) check_terms();
      if (stop_reason_) to_init.close();
    }
    pump();
  }
  void pump() {
    std::array<pollfd, 3> streams = {
        {{stdout_.source(), POLLIN, 0}, {stderr_.source(), POLLIN, 0}, {complaints_pipe_.get(), POLLIN, 0}}};
    ::poll(streams.data(), streams.size(), complaints_pipe_ ? 100 : 2);
    stdout_.pump();
    stderr_.pump();
    if (streams[2].revents != 0 && !read_some(complaints_pipe_.get(), complaints_, kMiB)) complaints_pipe_.close();
  }

  void check_terms() try {
    next_check_ = now() + kCheckpointInterval;
    const bool renew = now() >= next_renewal_;
    if (renew) next_renewal_ = now() + 2s;
    const RunState state = renew ? board_.update([](RunState& alive) { alive.job.ended_at = now(); }) : board_.read();
    if (stop_reason_) return;
    if (start_.group.serves_lead && peers_.lead_has_succeeded()) stop_reason_ = Ending::kExited;
    if (const auto trouble = peers_.trouble()) {
      stop_reason_ = Ending::kOtherNode;
      stop_detail_ = *trouble;
    }
    if (const StopTime limit = stop_time(state); now() >= limit.at) stop_reason_ = limit.reason;
    if (state.cancel_requested) stop_reason_ = Ending::kCancelled;
    if (interruptions() > 0) stop_reason_ = Ending::kInterrupted;
    if (stop_reason_) stopping_since_ = now();
    if (stop_reason_ && stop_reason_ != Ending::kExited) peers_.announce(Peers::State::kFailed);
  } catch (const Error&) {
    // A disk that fails for a moment must not end the job. If it goes on failing, the guard steps in.
  }

  Conclusion conclude() {
    const int said = verdict::read(folder_);
    if (said < 0) kill_remains(folder_, !start_.image.empty());
    ::unlink(folder_.ballast().c_str());
    const bool stdout_whole = stdout_.finish();
    const bool whole = stderr_.finish() && stdout_whole;
    if (stop_reason_ && stop_reason_ != Ending::kInterrupted) return {*stop_reason_, 0, stop_detail_};
    if (stop_reason_ || said == verdict::kShutDown) return {Ending::kInterrupted, 0, "the machine or Docker shut down"};
    if (said == verdict::kNotEntered) return {Ending::kCouldNotRun, 0, last_lines(complaints_, 6)};
    if (said == verdict::kRunning) return {Ending::kInterrupted, 0, "its container or rrun's agent was killed"};
    if (!path_exists(folder_.baseline())) {
      return {said == 0 ? Ending::kCouldNotRun : Ending::kExited, said, "--setup ended before the command could start"};
    }
    return {Ending::kExited, said, whole ? "" : "the end of the output is missing, because the machine's disk is full"};
  }

  RunFolder folder_;
  wire::Start start_;
  Board board_;
  Fd claim_;
  Peers peers_;
  Spool stdout_;
  Spool stderr_;
  Fd complaints_pipe_;
  std::string complaints_;
  Instant next_check_;
  Instant next_renewal_;
  Instant stopping_since_ = kNever;
  std::optional<Ending> stop_reason_;
  std::string stop_detail_;
};

void prepare_folder(const RunFolder& folder, const wire::Start& start) {
  fs::create_directories(folder.work());
  fs::create_directories(folder.exchange());
  write_all(open_file(folder.outputs(), O_WRONLY | O_CREAT | O_TRUNC).get(), join(start.outputs, {"\0", 1}), "outputs");
  verdict::write(folder, verdict::kNotEntered);
  if (!start.image.empty()) {  // the container may run as any user
    for (const fs::path& path : {folder.work(), folder.exchange(), folder.verdict()}) ::chmod(path.c_str(), 0777);
  }
  ::fallocate(open_file(folder.ballast(), O_WRONLY | O_CREAT).get(), 0, 0, kBallastSize);
}

}  // namespace

void start_keeper(const RunFolder& folder, const wire::Start& start) {
  const Fd lock = file_lock::try_acquire(folder.keeper_lock());
  Board board(folder);
  if (!lock || board.read().job.phase != Phase::kWaiting) return;
  prepare_folder(folder, start);
  board.update([&](RunState& state) {
    state.image = start.image;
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
  try {
    end = Keeper(folder, std::get<wire::Start>(wire::Channel(Fd(STDIN_FILENO), Fd()).receive())).run();
  } catch (const std::exception& error) {
    end = {Ending::kCouldNotRun, 0, error.what()};
  }
  record_end(folder, end, now());
  return 0;
}

void notice_dead_keeper(const RunFolder& folder) {
  if (file_lock::is_held(folder.keeper_lock())) return;
  const RunState state = Board(folder).read();
  if (state.job.phase != Phase::kRunning || file_lock::is_held(folder.keeper_lock())) return;
  kill_remains(folder, !state.image.empty());
  ::unlink(folder.ballast().c_str());
  record_end(folder, {Ending::kInterrupted, 0, "the machine restarted or powered off, or rrun's agent was killed"},
             state.job.ended_at);
}

void kill_remains(const RunFolder& folder, bool in_container) {
  if (const auto docker = in_container ? Docker::find() : std::nullopt) docker->remove_container(folder);
  signal_all(processes_with_variable(folder.process_mark()), SIGKILL);
  if (verdict::read(folder) == verdict::kRunning) verdict::write(folder, verdict::kShutDown);
}

}  // namespace rrun::agent
