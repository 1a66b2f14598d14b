#include "agent/slurm/queued_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "agent/files/results.hpp"
#include "agent/os/processes.hpp"
#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/submission.hpp"
#include "agent/slurm/verdict.hpp"
#include "agent/state/block.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"

namespace rrun::agent::slurm {
namespace {

using Step = Progress::Step;
using wire::Phase;

std::string id_of_job(const Ticket& ticket, const Progress& progress) {
  return progress.job_id.empty() ? ticket.job_id() : progress.job_id;
}

wire::JobStatus cancelled(const Progress& progress) {
  wire::JobStatus job{Phase::kEnded, wire::Ending::kCancelled, 0, "", now(), now()};
  if (progress.tries > 0)
    std::tie(job.started_at, job.ended_at) = std::pair(progress.job.started_at, progress.job.ended_at);
  return job;
}

}  // namespace

void QueuedJob::take_over() {
  is_supervisors_ = true;
  next_look_at_ = {};
  last_news_at_ = now();
  settle_submission(folder_);
}

// The disk is read at once after news, and less and less often without.
wire::Report QueuedJob::report() {
  if (now() >= next_look_at_) {
    const auto news = [this] { return std::tuple(progress_.step, progress_.stdout_size, progress_.stderr_size); };
    const auto before = news();
    look();
    looked_at_ = now();
    if (news() != before) last_news_at_ = now();
    const Seconds longest = progress_.step != Step::kRunning ? 2s : state_.terms.has_typist ? 50ms : 1s;
    next_look_at_ =
        now() + std::clamp<Seconds>((now() - last_news_at_) / 8, std::min<Seconds>(longest, 100ms), longest);
  }
  report_.clock = now();
  return report_;
}

void QueuedJob::look() {
  const std::optional<RunState> stored = RunStateFile(folder_).read_if_any();
  report_ = {.is_absent = !stored};
  state_ = stored.value_or(RunState());
  if (!stored) return;
  const Ticket ticket = folder_.ticket();
  progress_ = folder_.progress();
  wire::QueueStatus& queue = report_.queue;
  if (state_.job.phase != Phase::kEnded && ticket.attempt == state_.attempt) {
    const std::optional<wire::JobStatus> end =
        progress_.is_heard() || progress_.step == Step::kEnded ? std::nullopt : look_in_queue(ticket, queue);
    state_.job = progress_.step == Step::kEnded ? progress_.job
                 : end                          ? *end
                                                : wire::JobStatus{.phase = Phase::kRunning,
                                                                  .started_at = progress_.job.started_at,
                                                                  .ended_at = progress_.job.ended_at};
    if (state_.job.phase == Phase::kEnded && is_supervisors_) {
      RunStateFile(folder_).update([this](RunState& state) { state.job = state_.job; });
      remove_tree(folder_.order_file());
    }
  }
  queue.is_waiting = state_.job.phase == Phase::kRunning && (queue.is_waiting || progress_.tries == 0);
  if (ticket.attempt == state_.attempt) queue.job = "Slurm job " + id_of_job(ticket, progress_);
  queue.tries = progress_.tries;
  if (queue.why_again.empty()) queue.why_again = progress_.why_again;
  queue.node = progress_.node;
  queue.between_tries = std::max<Seconds>(progress_.job.ended_at - progress_.job.started_at - progress_.ran, 0s);
  report_.job = state_.job;
  report_.time_left =
      state_.terms.max_time - progress_.ran -
      (progress_.step == Step::kRunning ? std::clamp<Seconds>(now() - progress_.written_at, 0s, kHeartbeat) : 0s);
  report_.stdout_size = progress_.stdout_size;
  report_.stderr_size = progress_.stderr_size;
  report_.marks_size = progress_.marks_size;
  report_.samples_size = progress_.samples_size;
  report_.metrics_size = progress_.metrics_size;
  std::error_code unknown;
  const fs::space_info disk = fs::space(folder_.root, unknown);
  report_.disk_free = disk.available;
  report_.disk_size = disk.capacity;
  report_.is_set_up = state_.role == wire::Role::kDev && progress_.is_set_up && !queue.is_waiting;
  report_.has_notified_of_end = progress_.has_notified;
  report_.revision = state_.revision;
  report_.setup_took = progress_.setup_took;
  report_.disk_problem = progress_.disk_problem;
}

// A node that is at work reads of a cancel itself, and gives the job all of its grace.
std::optional<wire::JobStatus> QueuedJob::end_of_cancelled(const Ticket& ticket) {
  if (!has_cancelled_) has_cancelled_ = cancel_jobs({id_of_job(ticket, progress_)});
  progress_ = folder_.progress();
  if (!has_cancelled_ || progress_.is_heard()) return std::nullopt;
  // Slurm may take minutes to give a silent node up.
  if (progress_.is_at_work()) block::save(folder_.owner_file(), "nobody");
  return cancelled(progress_);
}

// Returns the job's end, if it has had one.
std::optional<wire::JobStatus> QueuedJob::look_in_queue(const Ticket& ticket, wire::QueueStatus& queue) {
  const std::string id = id_of_job(ticket, progress_);
  if (id.empty()) return std::nullopt;
  if (state_.cancel_requested && is_supervisors_) {
    if (auto end = end_of_cancelled(ticket)) return end;
  }
  queue.is_waiting = progress_.goes_on;
  const std::string log = progress_.tries > 0 ? read_end_of(folder_.slurm_log(), 64 * kKiB) : "";
  const std::string logged = state_in_log(log);
  if (progress_.step == Step::kStopped && !progress_.goes_on && is_one_of(logged, {"CANCELLED", "TIMEOUT"}))
    return end_by_slurm(progress_, id, logged, log);

  // Most jobs have started by then, and the clocks of two hosts may differ a little.
  const std::optional<Queue> jobs = ask_for_queue(std::max(ticket.written_at, progress_.written_at) + 2s);
  if (!jobs) return std::nullopt;
  // Its user may have renamed it, and Slurm may have given its number to another run.
  const auto row = std::ranges::find_if(jobs->rows, [&](const QueueRow& each) {
    return each.id == id && (each.name == ticket.name || !each.name.starts_with("rrun-"));
  });
  const bool is_listed = row != jobs->rows.end();
  if (is_listed && !is_final_state(row->state)) {
    if (row->state != "PENDING" && !row->state.starts_with("REQUEUE")) return std::nullopt;
    if (progress_.tries == 0 && is_hopeless(row->reason) && is_supervisors_ && cancel_jobs({id}))
      return end_of_hopeless_wait(row->reason);
    queue = {.is_waiting = true, .why = row->reason, .expected_at = row->expected_at};
    if (progress_.tries > 0 && !progress_.goes_on) queue.why_again = describe_setback(logged);
    return std::nullopt;
  }

  return end_outside_queue(ticket, is_listed ? std::optional(row->state) : std::nullopt, jobs->asked_at);
}

// For a job that squeue has shown as over, in `state`, or not at all.
std::optional<wire::JobStatus> QueuedJob::end_outside_queue(const Ticket& ticket, std::optional<std::string> state,
                                                            Instant asked_at) {
  const std::string id = id_of_job(ticket, progress_);
  gone_since_ = std::min(gone_since_, now());
  if (!state)
    state = state_.cancel_requested ? "" : ask_for_final_state(ticket.number, id, gone_since_ - kQueryInterval);
  if (!state) return std::nullopt;
  progress_ = folder_.progress();  // it may have had its last word meanwhile
  if (progress_.written_at > asked_at + 2s && progress_.is_at_work()) return std::nullopt;
  if (state_.cancel_requested) return cancelled(progress_);
  return end_by_slurm(progress_, id, *state, read_end_of(folder_.slurm_log(), 64 * kKiB));
}

// A shared disk may show a file as it was a minute ago. Kernels that lack statx ask NFS again when it is opened.
void QueuedJob::refresh_attributes() const {
  const fs::path work = folder_.work();
  if (!path_exists(work)) return;
  const Words paths = path_exists(folder_.changed_files())
                          ? words_in(folder_.changed_files())
                          : each_of(scan_job_folder(work, words_in(folder_.outputs())), &Entry::path);
  for (const std::string& path : paths) {
    try_open_file(work / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct statx fresh {};
    ::statx(AT_FDCWD, (work / path).c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh);
  }
}

RunState QueuedJob::state() {
  next_look_at_ = {};
  report();
  if (state_.job.phase == Phase::kEnded && progress_.tries > 0) refresh_attributes();
  state_.has_begun_elsewhere = progress_.has_begun && state_.job.phase == Phase::kEnded;
  return state_;
}

bool QueuedJob::is_command_running() { return folder_.progress().step == Step::kRunning; }

void QueuedJob::stop() {
  JobView::stop();
  next_look_at_ = {};
  last_news_at_ = now();
}

void QueuedJob::kill() {
  const Ticket ticket = folder_.ticket();
  const Progress progress = folder_.progress();
  const RunState state = RunStateFile(folder_).read();
  if (ticket.attempt == 0 || progress.step == Step::kEnded || state.job.phase == Phase::kEnded) return;
  const std::string id = id_of_job(ticket, progress);
  block::save(folder_.owner_file(), "nobody");
  if (!cancel_jobs({id.empty() ? "--name=" + ticket.name : id}))
    throw Error("Slurm does not answer, so the job is not cancelled yet", "Try again.");
  if (progress.is_at_work()) pause(2s);  // for the node to see that
}

wire::Glanced glance(const RunFolder& series, const wire::Glance& request) {
  wire::Glanced glanced;
  Words waiting;
  for (const std::string& id : request.run_ids) {
    if (!is_plain(id, "")) throw Error("a run has a plain id");
    const JobFolder folder = JobFolder(series).neighbour(id);
    QueuedJob job(folder);
    const std::uint64_t offset = request.metrics_offsets.at(glanced.reports.size());
    wire::Report& report = glanced.reports.emplace_back(job.report());
    if (offset < report.metrics_size && !request.cancels)
      report.metrics = read_at(open_file(folder.metrics(), O_RDONLY).get(), offset,
                               std::min(report.metrics_size - offset, 64 * kKiB));
    if (!request.cancels || report.job.phase != Phase::kRunning) continue;
    job.stop();
    if (report.queue.is_waiting && !folder.ticket().job_id().empty()) add_once(waiting, folder.ticket().job_id());
  }
  if (!waiting.empty()) cancel_jobs(waiting);
  return glanced;
}

namespace {

fs::path devices_file(const RunFolder& folder, const std::string& kind_of_node) {
  return folder.home() / "devices" / content_hash(kind_of_node);
}

}  // namespace

void remember_devices(const RunFolder& folder, const std::string& kind_of_node, const Inventory& inventory) try {
  if (inventory.devices.empty()) return;
  const Device& device = inventory.devices.front();
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}\n", inventory.vendor, inventory.driver, device.name, device.capability);
  const fs::path file = devices_file(folder, kind_of_node);
  if (read_if_any(file, kKiB) == text) return;
  make_private_folder(file.parent_path());
  write_file_atomically(file, text);
} catch (const std::exception&) {
  // The next job is planned without it, as this one was.
}

wire::Host survey_cluster(const RunFolder& folder, const wire::Survey& request) {
  wire::Host host{.architecture = own_architecture()};
  if (!request.trial.empty()) {
    const Finished tried =
        run_to_end(slurm_command(Words{"sbatch", "--test-only"} + request.trial + Words{"--wrap=true"}), 2min);
    if (!tried.ok()) throw Error("Slurm would refuse the job: " + last_lines(tried.errors, 3));
    host.cluster = last_lines(tried.errors, 1);
    return host;
  }
  if (request.wants_runtimes) host.runtimes = {require_apptainer()};
  const Finished listed =
      ask({"sinfo", "--all", "--noheader", "--exact",
           "--Format=Partition:|,Available:|,Time:|,Size:|,Nodes:|,StateLong:|,CPUs:|,Memory:|,Gres:|,GresUsed:|"},
          now() - kQueryInterval, Urgency::kAtOnce)
          .value()
          .said;
  if (!listed.ok())
    throw Error("Slurm does not answer: " + last_lines(listed.errors, 2),
                "Try again later. rrun needs Slurm 20.11 or newer.");
  host.cluster = listed.output;
  host.usual_partition = value_in(*slurm_command({"sbatch"}).environment, "SBATCH_PARTITION");
  if (const Words seen = split(read_if_any(devices_file(folder, request.kind_of_node.value_or("")), kKiB), '\n');
      seen.size() == 4)
    host.inventory = {
        seen[0], seen[1], {{.name = seen[2], .capability = static_cast<int>(parse_number(seen[3]).value_or(0))}}};
  return host;
}

Command command_to_serve_on_node(const RunFolder& folder) {
  const Progress progress = JobFolder(folder).progress();
  if (progress.step != Step::kRunning)
    throw Error("the job is not running on a node now", "Slurm grants a node only for as long as the job runs.");
  // srun wants the number that a job of an array has of its own. Unless it is unbuffered it waits for whole lines, and
  // then it gives a terminal, which `cat` turns back into a pipe.
  return slurm_command({"srun", "--jobid=" + progress.own_number, "--overlap", "--whole", "--nodes=1", "--ntasks=1",
                        "--nodelist=" + progress.node, "--unbuffered", "--quiet", "--chdir=/", "--cpu-bind=none",
                        "--mpi=none", "/bin/sh", "-c", R"("$0" serve "$1" | cat)", own_executable(),
                        progress.local_home});
}

}  // namespace rrun::agent::slurm
