#include "run/watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "accel/diagnosis.hpp"
#include "base/units.hpp"
#include "run/extension.hpp"
#include "run/mirror.hpp"
#include "run/policy.hpp"
#include "run/requests.hpp"
#include "run/slow_link.hpp"

namespace rrun {
namespace {

// The local copy of one stream. Its size is the offset to go on from, so no byte is lost or repeated.
class Log {
 public:
  explicit Log(const fs::path& path) : path_(path), file_(open_file(path, O_RDWR | O_CREAT | O_APPEND)) {}

  [[nodiscard]] std::uint64_t size() const { return size_of(file_.get()); }
  [[nodiscard]] std::string tail() const { return read_at(file_.get(), size() - std::min(size(), kMiB), kMiB); }
  void append(std::string_view bytes) { write_all(file_.get(), bytes, path_.native()); }
  void flush() {
    if (::fsync(file_.get()) != 0) throw_errno("write", path_.native());
  }

 private:
  fs::path path_;
  Fd file_;
};

class Watch {
 public:
  Watch(Session& session, Connection& connection)
      : session_(session),
        connection_(connection),
        stdout_(session.files().stdout_log()),
        stderr_(session.files().stderr_log()),
        mirror_(session) {}

  void run() {
    SlowLinkCheck slow_link(session_);
    do {
      session_.refresh();
      if (session_.stage() != Stage::kRunning) return;
      if (session_.cancel_requested()) stop();
      if (connection_.with_link([this](AgentLink& link) { return heed_extension(session_, link); }))
        warned_of_limit_ = false;
      copy_output();
      if (report_.job.phase == wire::Phase::kRunning) {
        warn();
        mirror_.tend();
      } else if (slow_link.parks(stdout_.size() + stderr_.size(), report_.stdout_size + report_.stderr_size)) {
        connection_.close();
      }
    } while (report_.job.phase == wire::Phase::kRunning || stdout_.size() < report_.stdout_size ||
             stderr_.size() < report_.stderr_size);
    stdout_.flush();
    stderr_.flush();
    if (report_.job.ending == wire::Ending::kExited && !report_.job.detail.empty())
      session_.events().warn(report_.job.detail);
    session_.update([this](RunRecord& run) {
      if (run.extend.is_pending()) answer_extension(run, run.extend.asked, {kTooLateToExtend});
      run.life = after(run.life, end_of_job(report_, run, session_.cancel_requested()));
      explain_failure(run);
    });
  }

 private:
  void explain_failure(RunRecord& run) const {
    const wire::JobStatus& job = report_.job;
    run.stopped_by_other_node = job.ending == wire::Ending::kOtherNode;
    if (run.life.outcome != Outcome::kFailed) return;
    run.failed_rank = job.failed_rank;
    if (job.failed_rank) run.rank_failed_at = now() - (report_.clock - job.rank_failed_at);
    run.diagnosis.clear();
    for (const Diagnosis& found :
         diagnose(stdout_.tail() + stderr_.tail() + job.detail, job.exit_code, job.ran_out_of_memory)) {
      run.diagnosis.push_back({found.cause, found.cure});
    }
  }

  void copy_output() {
    report_ = connection_.ask<wire::Report>(wire::Watch{stdout_.size(), stderr_.size(), 250ms});
    const std::string_view bytes = report_.bytes;
    stdout_.append(bytes.substr(0, report_.stdout_length));
    stderr_.append(bytes.substr(report_.stdout_length));
  }

  void stop() {
    if (std::exchange(stop_sent_, true)) return;
    connection_.ask<wire::Done>(wire::Stop{});
    session_.events().note(
        fmt::format("Stopping the job: SIGTERM now, SIGKILL in {}", format_duration(session_.job().grace)));
  }

  void warn() {
    const std::string& id = session_.run().visible_id();
    if (!warned_of_limit_ && limit_is_near(report_)) {
      warned_of_limit_ = true;
      const bool by_time =
          report_.clock + report_.time_left + 1s >= report_.job.started_at + session_.job().limits.max_time;
      session_.events().warn(fmt::format("A limit stops the job in {}. To give it more: rrun extend {} {}",
                                         format_duration(report_.time_left), id,
                                         by_time ? "--max-time +1h" : "--max-cost +10"));
    }
    if (disk_is_nearly_full(report_) && now() > next_disk_warning_) {
      next_disk_warning_ = now() + 30min;
      const std::string cure = fmt::format(" To grow it: rrun extend {} --disk +100G", id);
      session_.events().warn(fmt::format("The machine's disk is nearly full: {} of {} left.{}",
                                         format_size(report_.disk_free), format_size(report_.disk_size),
                                         session_.provider().is_rented() ? cure : ""));
    }
  }

  Session& session_;
  Connection& connection_;
  Log stdout_;
  Log stderr_;
  Mirror mirror_;
  wire::Report report_;
  bool stop_sent_ = false;
  bool warned_of_limit_ = false;
  Instant next_disk_warning_;
};

}  // namespace

void watch_job(Session& session, Connection& connection) { Watch(session, connection).run(); }

}  // namespace rrun
