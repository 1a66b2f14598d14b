#include "supervise/steps/watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "control/requests.hpp"
#include "metrics/journal.hpp"
#include "supervise/session/extension.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/session/slow_link.hpp"
#include "supervise/steps/mirror.hpp"
#include "supervise/steps/queueing.hpp"
#include "supervise/steps/relaying.hpp"
#include "transport/ports.hpp"
#include "wire/order_marks.hpp"

namespace rrun {
namespace {

constexpr Seconds kShortestWatch = 250ms;
constexpr Seconds kLongestWatch = 4s;

// The local copy of one stream. Its size is the offset to go on from, so no byte is lost or repeated.
class Log {
 public:
  // `before` is what earlier attempts wrote.
  Log(const fs::path& path, std::uint64_t before)
      : path_(path), file_(open_file(path, O_RDWR | O_CREAT | O_APPEND)), before_(before) {}

  [[nodiscard]] std::uint64_t size() const { return std::max(size_of(file_.get()), before_) - before_; }
  void append(std::string_view bytes) {
    write_all(file_.get(), bytes, path_.native());
    if (bytes.size() < kMiB) return;
    begin_writeback(file_.get());
    constexpr std::uint64_t kKeptForFollowers = 32 * kMiB;
    if (const std::uint64_t size = size_of(file_.get()); size > 2 * kKeptForFollowers)
      forget_pages(file_.get(), size - 2 * kKeptForFollowers, kKeptForFollowers);
  }
  // All or nothing, since half a record would shift all later ones.
  void append_records(std::string_view bytes) {
    const auto before = static_cast<off_t>(bytes.empty() ? 0 : size_of(file_.get()));
    if (!bytes.empty() && ::write(file_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
      std::ignore = ::ftruncate(file_.get(), before);
      throw Error(fmt::format("cannot write {}", printable(path_.native())), "Check that the disk is not full.");
    }
  }
  void flush() {
    if (size() > 0) flush_file(file_.get(), path_.native());
  }

 private:
  fs::path path_;
  Fd file_;
  std::uint64_t before_;
};

Words ports_of(const RunRecord& run) {
  Words ports = run.node.number == 0 ? run.job.ports : Words();
  if (run.job.jupyter) ports.push_back(fmt::format("{0}:{0}", run.dev.jupyter_port));
  return ports;
}

// A type that bursts bills the work beyond its share.
void count_surcharge(Session& session, const wire::JobStatus& job) {
  const std::optional<double> free = session.machine_record().plan.free_processors;
  const Seconds span = job.ended_at - job.started_at;
  const std::optional<Instant> from = session.run().attempt.started_at;
  if (!free || !from || span <= 0s || !has_own_machine(session.run())) return;
  session.machine().amend_bill(
      [&](Bill& bill) { bill.count_surcharge(*from, *from + span, job.processor_time / span - *free); });
}

class Watch {
 public:
  Watch(Session& session, Connection& connection)
      : session_(session),
        connection_(connection),
        stdout_(session.files().stdout_log(), session.run().attempt.stdout_before),
        stderr_(session.files().stderr_log(), session.run().attempt.stderr_before),
        samples_(session.files().samples(), session.run().attempt.samples_before),
        marks_(session.files().marks(), session.run().attempt.marks_before),
        mirror_(session) {
    if (session.run().kind == RunKind::kController) relay_.emplace(session, connection);
  }

  wire::Report run() {
    SlowLinkCheck slow_link(session_);
    do {
      Bell::has_rung();
      session_.refresh();
      if (session_.stage() != Stage::kRunning) return report_;
      if (session_.cancel_requested() || session_.run().requests.park.is_pending()) stop();
      if (connection_.with_link([this](AgentLink& link) { return handle_extension(session_, link); }))
        warned_of_limit_ = false;
      copy_output();
      keep_up_with_other_computers();
      keep_accounts();
      if (relay_) poll_relay();
      if (report_.queue.is_waiting) {
        ports_.reset();
        if (session_.run().requests.fetch.is_pending() || session_.run().kind == RunKind::kDev) mirror_.poll();
        answer_resume();
      } else if (report_.job.phase == wire::Phase::kRunning) {
        warn();
        if (!relay_) mirror_.poll();
        poll_ports();
        answer_resume();
      } else if (slow_link.parks(stdout_.size() + stderr_.size(), report_.stdout_size + report_.stderr_size)) {
        connection_.close();
      }
    } while (report_.job.phase == wire::Phase::kRunning || !has_all_output() || has_more_marks_ || has_more_metrics_);
    stdout_.flush();
    stderr_.flush();
    if (report_.job.ending == wire::Ending::kReclaimed) mirror_.finish_pass();
    return report_;
  }

 private:
  [[nodiscard]] bool has_all_output() const {
    return stdout_.size() >= report_.stdout_size && stderr_.size() >= report_.stderr_size;
  }

  // One may have raised the limits. And a holder's launcher gives it new guests.
  void keep_up_with_other_computers() {
    const RunRecord& run = session_.run();
    if (!run.is_launched_here() && !run.sharing.has_caught_up && has_all_output())
      session_.update([](RunRecord& changed) { changed.sharing.has_caught_up = true; });
    const bool looks_for_guests =
        run.kind == RunKind::kHolder && !run.is_launched_here() && now() > next_look_for_guests_;
    if (report_.revision <= run.sharing.revision && !looks_for_guests) return;
    next_look_for_guests_ = now() + 2s;
    connection_.with_link([this](AgentLink& link) { session_.read_papers(link, report_.revision); });
  }

  void keep_accounts() {
    const RunRecord& run = session_.run();
    if (report_.setup_took > 0s && ((run.project.deps && !session_.traits().is_queued) || !run.job.setup.empty()) &&
        !run.startup.contains("setup"))
      session_.update([this](RunRecord& changed) { changed.startup["setup"] = report_.setup_took; });
    if (report_.job.phase == wire::Phase::kRunning && now() < next_count_) return;
    next_count_ = now() + 1min;
    if (report_.job.processor_time > 0s) count_surcharge(session_, report_.job);
  }

  void poll_relay() {
    relay_->poll();
    if (relay_->is_only_cleaning_up() && !std::exchange(stop_sent_, true)) connection_.ask<wire::Done>(wire::Stop{});
  }

  void poll_ports() {
    const RunRecord run = (relay_ ? relay_->run_with_ports() : std::nullopt).value_or(session_.run());
    if (const Words wanted = ports_of(run); !ports_ || wanted != forwarded_) ports_.emplace(forwarded_ = wanted);
    const std::string complaint = ports_->poll([&] { return transport_to(session_.ledger(), run); });
    if (!complaint.empty()) session_.events().warn("A port cannot be forwarded: " + complaint);
  }

  // A dev machine that is running needs no resuming.
  void answer_resume() {
    if (report_.is_set_up && !session_.run().dev.is_set_up)
      session_.update([](RunRecord& run) { run.dev.is_set_up = true; });
    const auto answer = [](RunRecord& run) {
      run.requests.resume = {run.requests.resume.asked, run.requests.resume.asked};
    };
    if (session_.run().requests.resume.is_pending()) session_.update(answer);
  }

  void keep_up_with_queue() {
    if (!session_.traits().is_queued) return;
    note_queue(session_.ledger(), session_.run(), report_, session_.events());
    session_.refresh();
    if (std::exchange(is_disk_failing_, !report_.disk_problem.empty()) || !is_disk_failing_) return;
    session_.events().warn(fmt::format(
        "The job's output waits on its node, which keeps trying: {}\nFree some space on the cluster's disk.",
        report_.disk_problem));
  }

  // How long the machine may keep silent, which is until something is due here.
  [[nodiscard]] Seconds patience() const {
    if (Bell::descriptor() < 0 || report_.job.phase != wire::Phase::kRunning) return kShortestWatch;
    const bool has_chores = relay_ || !forwarded_.empty() || !session_.run().is_launched_here();
    const Seconds due = std::min<Seconds>(report_.time_left / 16, has_chores ? Seconds(500ms) : kLongestWatch);
    return std::max(kShortestWatch,
                    report_.queue.is_waiting ? std::min<Seconds>(due, 1s) : std::min(due, mirror_.time_until_due()));
  }

  void announce_output() const { ring_bells(session_.files().root, News::kOutput); }

  void copy_output() {
    const fs::path journal = session_.files().metrics();
    const std::uint64_t metrics_before = session_.run().attempt.metrics_before;
    const std::uint64_t metrics_here = std::max(size_or_zero(journal), metrics_before) - metrics_before;
    report_ = connection_.watch(
        [&] {
          return wire::Watch{stdout_.size(),
                             stderr_.size(),
                             patience(),
                             samples_.size(),
                             marks_.size(),
                             warnings_seen_,
                             size_or_zero(session_.files().packages()),
                             metrics_here};
        },
        [this](std::string_view bytes) {
          stdout_.append(bytes);
          announce_output();
        });
    // Before the output of a try that has begun, and after that of one which has stopped.
    const bool goes_on = !report_.queue.is_waiting;
    if (goes_on) keep_up_with_queue();
    const std::string_view bytes = report_.bytes;
    const std::uint64_t output_length = report_.stdout_length + report_.stderr_length;
    copy_marks(bytes.substr(output_length, report_.marks_length));
    stdout_.append(bytes.substr(0, report_.stdout_length));
    stderr_.append(bytes.substr(report_.stdout_length, report_.stderr_length));
    for (const std::string& warning : report_.warnings) session_.events().warn(warning);
    warnings_seen_ += report_.warnings.size();
    if (!goes_on) keep_up_with_queue();
    has_more_metrics_ = false;
    try {
      copy_to_journal(journal, metrics_before + metrics_here, report_.metrics);
      has_more_metrics_ = !report_.metrics.empty() && metrics_here + report_.metrics.size() < report_.metrics_size;
      samples_.append(bytes.substr(output_length + report_.marks_length));
      if (!report_.packages.empty()) write_file_atomically(session_.files().packages(), report_.packages);
    } catch (const Error&) {
      // A full disk must not end the watch for their sake. They are asked for again.
      pause(kShortestWatch);
    }
    if (output_length > 0 || !report_.metrics.empty()) announce_output();
  }

  // Before the output that they are about, and none about output that has not come.
  void copy_marks(std::string_view bytes) {
    const Attempt& attempt = session_.run().attempt;
    wire::OrderMarks marks;
    for (const wire::OrderMark& mark : wire::marks_in(bytes)) {
      if (mark.stdout_size > stdout_.size() + report_.stdout_length ||
          mark.stderr_size > stderr_.size() + report_.stderr_length)
        break;
      marks.push_back({attempt.stdout_before + mark.stdout_size, attempt.stderr_before + mark.stderr_size});
    }
    marks_.append_records(wire::bytes_of(marks));
    has_more_marks_ = !marks.empty() && marks_.size() < report_.marks_size;
  }

  void stop() {
    if (std::exchange(stop_sent_, true)) return;
    connection_.ask<wire::Done>(wire::Stop{});
    if (session_.run().life.queued) return session_.events().note("Taking the job out of the queue");
    session_.events().note(
        fmt::format("Stopping the job: SIGTERM now, SIGKILL in {}", format_duration(session_.job().grace)));
  }

  // While there is time to see to it: on spot, the store may be the only copy.
  void warn_of_store() {
    const bool is_failing = !report_.store_problem.empty();
    if (std::exchange(is_store_failing_, is_failing) == is_failing) return;
    if (!is_failing) return session_.events().note("The store can be written again");
    session_.events().warn(
        fmt::format("The store is falling behind, and the machine keeps trying: {}\nCheck the bucket, and the "
                    "machine's permissions for it.",
                    report_.store_problem));
  }

  void warn() {
    const std::string& id = relay_ ? session_.run().series_id : session_.run().visible_id();
    const std::string& paying_id = session_.run().is_guest() ? session_.run().series_id : id;
    if (session_.run().kind == RunKind::kHolder) return;  // its guests hear of all that matters
    if (report_.has_spot_notice && !std::exchange(warned_of_notice_, true)) {
      session_.events().warn(fmt::format(
          "{} {}. The job has been sent SIGTERM, so that it can save", session_.traits().cloud,
          session_.traits().is_container ? "is ending the pod" : "takes the spot instance back within two minutes"));
      if (session_.run().may_collect()) mirror_.hurry();
    }
    warn_of_store();
    if (limit_is_near(report_) && !std::exchange(warned_of_limit_, true)) {
      const bool by_time = session_.traits().is_queued || report_.clock + report_.time_left + 1s >=
                                                              report_.job.started_at + session_.job().limits.max_time -
                                                                  session_.run().attempt.ran_before;
      const std::string cure = fmt::format("To give it more: rrun extend {} {}", by_time ? id : paying_id,
                                           by_time ? "--max-time +1h" : "--max-cost +10");
      session_.events().warn(fmt::format("A limit stops the job in {}. {}", format_duration(report_.time_left),
                                         !by_time && session_.is_cut_short() ? "Its reservation ends" : cure));
    }
    if (disk_is_nearly_full(report_) && now() > next_disk_warning_) {
      next_disk_warning_ = now() + 30min;
      const std::string cure = fmt::format(" To grow it: rrun extend {} --disk +100G", paying_id);
      session_.events().warn(fmt::format("The machine's disk is nearly full: {} of {} left.{}",
                                         format_size(report_.disk_free), format_size(report_.disk_size),
                                         session_.traits().can_park ? cure : ""));
    }
  }

  Session& session_;
  Connection& connection_;
  Bell bell_{session_.files().root};
  Log stdout_;
  Log stderr_;
  Log samples_;
  Log marks_;
  bool has_more_marks_ = false;
  bool has_more_metrics_ = false;
  std::size_t warnings_seen_ = 0;
  Mirror mirror_;
  std::optional<Relay> relay_;
  Instant next_look_for_guests_;
  Words forwarded_;
  std::optional<PortForwards> ports_;
  bool warned_of_notice_ = false;
  bool is_store_failing_ = false;
  bool is_disk_failing_ = false;
  wire::Report report_;
  bool stop_sent_ = false;
  bool warned_of_limit_ = false;
  Instant next_disk_warning_;
  Instant next_count_;
};

}  // namespace

wire::Report watch_until_job_ends(Session& session, Connection& connection) { return Watch(session, connection).run(); }

}  // namespace rrun
