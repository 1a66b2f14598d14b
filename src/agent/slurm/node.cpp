#include "agent/slurm/node.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/files/results.hpp"
#include "agent/os/processes.hpp"
#include "agent/os/sockets.hpp"
#include "agent/slurm/contest.hpp"
#include "agent/slurm/job_files.hpp"
#include "agent/slurm/node_setting.hpp"
#include "agent/slurm/queued_job.hpp"
#include "agent/slurm/scheduler.hpp"
#include "agent/slurm/tenure.hpp"
#include "agent/slurm/verdict.hpp"
#include "base/signals.hpp"

namespace rrun::agent::slurm {
namespace {

using Step = Progress::Step;
using wire::Ending;

// How long the GPUs wait for the user to make room for the last of the output.
constexpr Seconds kPatienceWithFullDisk = 5min;

std::string slurm_variable(const char* name) { return environment_value(name).value_or(""); }
int slurm_number(const char* name) { return static_cast<int>(parse_number(slurm_variable(name)).value_or(0)); }

std::string own_job_id() {
  const std::string index = slurm_variable("SLURM_ARRAY_TASK_ID");
  return index.empty() ? slurm_variable("SLURM_JOB_ID") : slurm_variable("SLURM_ARRAY_JOB_ID") + "_" + index;
}

// Of two jobs that a lost answer has made, the first. Making a link is atomic on every shared file system.
bool wins_folder(const JobFolder& folder) {
  const fs::path claim = folder.claim(RunStateFile(folder).read().attempt);
  if (::symlink(own_job_id().c_str(), claim.c_str()) != 0 && errno != EEXIST) throw_errno("write", claim.native());
  return fs::read_symlink(claim) == own_job_id();
}

Progress next_try(Progress progress, const JobFolder& folder, const RunFolder& local) {
  const bool was_set_back = progress.tries > 0 && !progress.is_out_of_time;
  if (was_set_back && !progress.goes_on) {
    const std::string log = read_end_of(folder.slurm_log(), 64 * kKiB);
    progress.why_again = describe_setback(state_in_log(log.substr(0, log.rfind(kTryBegins))));
  }
  progress.setbacks += was_set_back ? 1 : 0;
  progress.job = {.phase = wire::Phase::kRunning,
                  .started_at = progress.tries++ == 0 ? now() : progress.job.started_at,
                  .ended_at = now()};
  progress.job_id = own_job_id();
  progress.own_number = slurm_variable("SLURM_JOB_ID");
  progress.restart = slurm_number("SLURM_RESTART_COUNT");
  progress.node = slurm_variable("SLURMD_NODENAME");
  progress.local_home = local.home();
  progress.stopped_as.clear();
  progress.is_out_of_time = progress.goes_on = progress.is_set_up = false;
  return progress;
}

class Try {
 public:
  Try(const JobFolder& folder, std::vector<JobFolder> nodes)
      : folder_(folder),
        nodes_(std::move(nodes)),
        before_(folder.progress()),
        order_(folder.order()),
        local_(folder),
        tenure_(folder, local_.folder(), next_try(before_, folder, local_.folder())),
        start_(together_with(unseal({read_file("/dev/stdin", 16 * kMiB), order_.pad}), order_.start)),
        notifier_(local_.folder(), start_) {
    if (start_.stops_early_from && start_.group.node == 0)
      contest_.emplace(folder, folder.neighbour(order_.submit.series), order_.submit.heat,
                       HalvingRule{start_.metric, *start_.stops_early_from});
  }

  bool run() {
    tenure_.advance_to(Step::kPreparing);
    std::optional<wire::JobStatus> end;
    try {
      end = prepare();
      if (!end && !is_told_to_pause()) end = attend();
      wrap_up(end);
    } catch (const std::exception& failure) {
      const Error error = as_error(failure);
      end = ending(Ending::kCouldNotRun, fmt::format("the job could not run on {}: {}", progress_.node, error.what()),
                   error.cure().empty() ? "Launch it again." : error.cure());
    }
    send_last_output(end);
    const Others others =
        nodes_.size() > 1 ? wait_for_others(end ? Step::kOver : Step::kStopped, Step::kOver) : Others();
    if (end && !others.has_stopped && !others.has_silent) return finish(*end);
    pause_run(others);
    return false;
  }

 private:
  struct Others {
    bool is_any_behind = false;
    bool has_stopped = false;
    bool is_out_of_time = false;
    bool has_silent = false;
    bool has_given_up = false;
    bool is_first_alive = true;  // this one
    std::vector<wire::NodePlace> places;
  };

  static wire::JobStatus ending(Ending kind, const std::string& detail = {}, const std::string& cure = {}) {
    wire::JobStatus job{wire::Phase::kEnded, kind, 0, detail.substr(0, 1500)};
    job.cure = cure;
    return job;
  }

  // Before Slurm's own limit, so that the job has its grace, and the next try is asked for in time.
  [[nodiscard]] Seconds margin() const { return std::min<Seconds>(start_.grace + 20s, order_.submit.time_limit / 3); }

  bool is_told_to_pause() {
    if (interruptions() == 0 && !progress_.is_out_of_time && now() >= ends_at_ - margin()) {
      // An administrator may have raised the limit.
      const Instant told = end_time_of(progress_.own_number).value_or(ends_at_);
      progress_.is_out_of_time = told < std::exchange(ends_at_, told) + 30s;
    }
    return interruptions() > 0 || progress_.is_out_of_time;
  }

  // `since` is when this node began to wait for them to come as far as `goal` in this try.
  [[nodiscard]] Others look_at_others(Step goal, Instant since) const {
    Others others;
    for (const JobFolder& node : nodes_) {
      const Progress theirs = node.root == folder_.root ? progress_ : node.progress();
      const bool is_this_try = theirs.tries > 0 && theirs.restart == progress_.restart;
      const bool is_there =
          !path_exists(node.root) || theirs.step == Step::kEnded || (is_this_try && theirs.step >= goal);
      const bool is_silent = !is_there && now() > (is_this_try ? theirs.written_at : since + 2min) + kLongestSilence;
      others.is_any_behind |= !is_there && !is_silent;
      others.has_silent |= is_silent;
      others.has_stopped |= is_this_try && theirs.step == Step::kStopped;
      others.is_out_of_time |= is_this_try && theirs.is_out_of_time;
      others.has_given_up |= is_there && (theirs.step > Step::kRunning || !is_this_try);
      if (!is_silent && others.places.size() < start_.group.node) others.is_first_alive = false;
      others.places.push_back(theirs.place);
    }
    return others;
  }

  // Until each has come as far as `goal`, or has fallen silent.
  Others wait_for_others(Step own, Step goal) {
    tenure_.advance_to(own);
    for (const Instant since = now();; pause(now() < since + 3s ? 200ms : 1s, keep_alive_)) {
      if (Others others = look_at_others(goal, since); !others.is_any_behind) return others;
    }
  }

  std::optional<wire::JobStatus> prepare() {
    if (tenure_.orders().cancel_requested) return ending(Ending::kCancelled);
    if (progress_.setbacks > order_.submit.most_resumes) {
      return ending(Ending::kInterrupted, progress_.why_again + ", and no retry is left",
                    "What it had written is kept. --retries allows more.");
    }
    // A copy that still runs reads the owner's name each second.
    if (before_.is_at_work()) pause(3s, keep_alive_);
    furnish(folder_, order_, keep_alive_);
    if (before_.has_begun) warning_ = take_up_again(folder_, before_.tries, before_.is_at_work(), keep_alive_);
    remove_tree(folder_.changed_files());
    ::fallocate(open_file(folder_.ballast(), O_WRONLY | O_CREAT).get(), 0, 0, kMiB);

    const Inventory devices = fit_to_node(start_);
    if (start_.group.node == 0) remember_devices(folder_, order_.submit.kind_of_node, devices);
    progress_.place = {own_address(slurm_variable("SLURM_LAUNCH_NODE_IPADDR")).first, free_ports(wire::kPortsPerNode)};
    const Others others =
        nodes_.size() > 1 ? wait_for_others(Step::kMeeting, Step::kMeeting) : Others{.places = {progress_.place}};
    if (others.has_given_up || others.has_silent) return ending(Ending::kOtherNode, "another node could not start");
    if (before_.has_begun && nodes_.size() > 1) borrow_from(nodes_, folder_, keep_alive_);
    wire::place_nodes(start_, others.places);
    return std::nullopt;
  }

  void start_job() {
    const bool is_dev = start_.role == wire::Role::kDev;
    start_.variables["RRUN_ATTEMPT"] = std::to_string(tenure_.orders().attempt + before_.tries);
    start_.granted_cpus = slurm_number("SLURM_CPUS_ON_NODE");
    if (!start_.deps.empty()) start_.deps["has"] += " installed";
    if (!start_.deps.empty() && start_.image.empty() && folder_.tree() != order_.first_tree)
      start_.live_source = order_.first_tree;
    if (!folder_.has_workspace() || !start_.overlays.empty()) start_.setup_key.clear();
    if (is_dev && path_exists(folder_.baseline())) fs::copy_file(folder_.baseline(), local_.folder().baseline());
    if (!warning_.empty()) write_in_place(local_.folder().warnings(), warning_ + '\0');
    local_.start(start_, order_.apptainer);
  }

  // Returns the job's end, unless it was stopped so that it may go on.
  std::optional<wire::JobStatus> attend() {
    std::optional<Seconds> max_time;
    bool has_paused = false;
    bool has_stopped = false;
    std::string why_behind;
    wire::Report report;
    for (start_job(); (report = local_.report()).job.phase == wire::Phase::kRunning; pause(20ms, keep_alive_)) {
      wire::Terms terms = tenure_.orders().terms;
      if (std::exchange(max_time, terms.max_time -= before_.ran) != terms.max_time) local_.set_terms(terms);
      has_paused = has_paused || (!has_stopped && !path_exists(local_.folder().exited()) && is_told_to_pause());
      if (contest_ && !has_stopped) why_behind = contest_->poll();
      if ((has_paused || tenure_.orders().cancel_requested || !why_behind.empty()) && !std::exchange(has_stopped, true))
        local_.stop();
      note(report);
    }
    note(report);

    if (report.job.ending == Ending::kCancelled) report.job.why_behind = why_behind;
    notifier_.tell_of_divergence(RunStateFile(local_.folder()).read());
    // Some sites signal every process of a job, which may then die before its keeper has heard.
    const bool was_stopped = has_paused && report.job.ending != Ending::kExited;
    if (tenure_.orders().cancel_requested || !report.job.why_behind.empty() ||
        !(was_stopped || (interruptions() > 0 && !report.job.has_succeeded()))) {
      progress_.is_out_of_time = false;
      return report.job;
    }
    // Too little is left for another wait in the queue.
    if (progress_.is_out_of_time && report.time_left < margin()) return ending(Ending::kTimeLimit);
    if (progress_.is_out_of_time && !is_finite(report.time_left))
      return end_by_slurm(progress_, progress_.job_id, "TIMEOUT", "");
    return std::nullopt;
  }

  void note(const wire::Report& report) {
    progress_.job.ended_at = now();
    progress_.ran = before_.ran + (now() - report.job.started_at);
    const bool is_set_up = path_exists(local_.folder().job_pid());
    const bool is_news = is_set_up != progress_.is_set_up;
    progress_.is_set_up = is_set_up;
    progress_.has_begun = progress_.has_begun || is_set_up;
    if (before_.tries == 0) progress_.setup_took = report.setup_took;
    if (report.job.phase != wire::Phase::kRunning) return;
    notifier_.poll(RunStateFile(local_.folder()).read());
    if (is_news || (progress_.step != Step::kRunning && exit_status::read(local_.folder()) != exit_status::kNotEntered))
      tenure_.advance_to(Step::kRunning);
  }

  // None of this is worth the job's own status, but for the results of a stage.
  void wrap_up(const std::optional<wire::JobStatus>& end) {
    const RunFolder& local = local_.folder();
    remove_tree(folder_.ballast());
    if (!progress_.is_set_up) return;
    try {
      give_back_borrowed(folder_);
      write_file_atomically(folder_.open_files(), end ? "" : read_if_any(local.cut_off(), 16 * kMiB));
      write_file_atomically(folder_.changed_files(), join(changed_paths(local), {"\0", 1}));
    } catch (const std::exception&) {
      // The login node then looks at every file.
    }
    if (order_.submit.is_stage && order_.submit.series_ends_with == 0 && end && end->has_succeeded())
      leave_results(folder_, folder_.neighbour(order_.submit.series),
                    list_results(local, RunStateFile(local).read()).entries, keep_alive_);
  }

  void send_last_output(std::optional<wire::JobStatus>& end) {
    const Instant deadline = now() + kPatienceWithFullDisk;
    for (tenure_.advance_to(progress_.step);
         !tenure_.has_written_all() && now() < deadline && !tenure_.orders().cancel_requested;)
      pause(50ms, keep_alive_);
    if (end && end->cure.empty() && !tenure_.has_written_all())
      end->detail = "the end of the output is missing, because the shared disk is full";
  }

  bool finish(wire::JobStatus end) {
    end.started_at = progress_.job.started_at;
    end.ended_at = progress_.job.ended_at;
    progress_.job = end;
    progress_.is_out_of_time = false;
    remove_tree(folder_.order_file());
    if (contest_) contest_->leave(end);
    tenure_.advance_to(Step::kEnded, kPatienceWithFullDisk);
    tell_of_end(end);
    return end.has_succeeded() || !end.why_behind.empty();
  }

  void tell_of_end(const wire::JobStatus& end) try {
    RunState state = tenure_.orders();
    state.job = end;
    progress_.has_notified = notify_unless_attended(notifier_, folder_, order_.submit, state, keep_alive_);
    if (progress_.has_notified) tenure_.advance_to(progress_.step);
  } catch (const Superseded&) {
    // The results have been collected.
  }

  // Slurm writes to the log as it signals.
  [[nodiscard]] std::string why_signalled() const {
    for (const Instant deadline = now() + 2s;; pause(200ms)) {
      std::string state = state_in_log(read_end_of(folder_.slurm_log(), 64 * kKiB));
      if (!state.empty() || now() > deadline) return state;
    }
  }

  // A job that leaves during a preemption's grace time would otherwise have merely ended.
  void pause_run(const Others& others) {
    progress_.is_out_of_time = progress_.is_out_of_time || others.is_out_of_time;
    tenure_.advance_to(Step::kStopped, 5s);
    std::string state = progress_.is_out_of_time ? "" : others.has_silent ? "NODE_FAIL" : why_signalled();
    if (state.empty() && !progress_.is_out_of_time && is_in_grace_time(progress_.job_id)) state = "PREEMPTED";
    const bool wants_more =
        progress_.is_out_of_time || (is_setback(state) && progress_.setbacks < order_.submit.most_resumes);
    progress_.why_again = progress_.is_out_of_time ? "the job has reached the time limit of one Slurm job"
                          : is_setback(state)      ? describe_setback(state)
                                                   : "";
    progress_.stopped_as = state;
    // A run that was to have one job may have been extended since.
    const bool needs_permission = has(order_.submit.arguments, "--no-requeue");
    progress_.goes_on =
        wants_more && (!needs_permission || (progress_.is_out_of_time && allow_requeue(progress_.job_id)));
    tenure_.advance_to(Step::kStopped, 5s);
    if (progress_.goes_on && others.is_first_alive && state != "REQUEUED" && !requeue(progress_.job_id) &&
        progress_.is_out_of_time) {
      progress_.goes_on = false;
      tenure_.advance_to(Step::kStopped, 5s);
    }
    if (!progress_.goes_on) tell_of_end(end_by_slurm(progress_, progress_.job_id, state, ""));
  }

  JobFolder folder_;
  std::vector<JobFolder> nodes_;
  Instant began_at_ = slurm_number("SLURM_JOB_START_TIME") > 0 ? Instant(Seconds(slurm_number("SLURM_JOB_START_TIME")))
                                                               : now();
  Progress before_;
  Order order_;
  Instant ends_at_ = began_at_ + order_.submit.time_limit;
  LocalJob local_;
  Tenure tenure_;
  Progress& progress_ = tenure_.progress;
  CancelCheck keep_alive_ = [this] { tenure_.keep_up(); };
  wire::Start start_;
  Notifier notifier_;
  std::optional<Contest> contest_;
  std::string warning_;
};

}  // namespace

int run_on_node(const Words& arguments) try {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  ::utimensat(AT_FDCWD, own_executable().c_str(), nullptr, 0);  // agents that nothing uses are removed
  const auto count = static_cast<std::size_t>(std::stoi(arguments.at(1)));
  const std::size_t first = 2 + count * static_cast<std::size_t>(slurm_number("SLURM_ARRAY_TASK_ID"));
  std::vector<JobFolder> nodes;
  while (nodes.size() < count)
    nodes.emplace_back(RunFolder{fs::path(arguments[0]) / "runs" / arguments.at(first + nodes.size())});
  const JobFolder folder = nodes.at(static_cast<std::size_t>(slurm_number("SLURM_NODEID")));
  // Slurm may start a job again that has just ended, and a run may have been given up.
  if (!path_exists(folder.order_file())) return folder.progress().job.has_succeeded() ? 0 : 1;
  if (!wins_folder(nodes.front())) return 1;
  forget_the_step();
  return Try(folder, std::move(nodes)).run() ? 0 : 1;
} catch (const Superseded&) {
  return 1;
}

}  // namespace rrun::agent::slurm
