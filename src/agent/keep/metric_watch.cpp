#include "agent/keep/metric_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/os/threads.hpp"
#include "agent/state/run_state.hpp"
#include "base/bell.hpp"
#include "base/units.hpp"
#include "metrics/goal.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kLongestBetweenReadings = 15s;
constexpr Seconds kLongestLastReading = 20s;  // for which the devices are paid
constexpr int kRestPerWork = 50;

}  // namespace

MetricWatch::MetricWatch(RunFolder folder, const wire::Start& start)
    : folder_(std::move(folder)),
      wanted_(start.metric.empty() ? "" : parse_goal(start.metric).name),
      shortest_interval_(path_exists(folder_.tree_link()) ? 1s : 10ms) {  // a cluster's disk is shared
  append(kJournalBegins);
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { watch_until(stop); });
  } catch (const std::system_error&) {
    // The files are read at the end.
  }
}

bool MetricWatch::has_reader() {
  if (!reader_ && path_exists(folder_.job_pid()))
    reader_.emplace(decode_marks(read_file(folder_.metric_marks(), kGiB)), wanted_);
  return reader_.has_value();
}

void MetricWatch::watch_until(const std::stop_token& stop) {
  const Instant started_at = now();
  const auto interval = [&] {
    return std::clamp((now() - started_at) / kRestPerWork, shortest_interval_, kLongestBetweenReadings);
  };
  const CancelCheck check = [&stop] {
    if (stop.stop_requested()) throw Cancelled();
  };
  // The search is what costs time in a large folder, so only that is put off.
  for (Instant search_at; !stops_within(stop, interval());) {
    try {
      if (!has_reader()) continue;
      if (const Instant began_at = now(); began_at >= search_at) {
        reader_->choose(metric_files_in(folder_.work()));
        search_at = now() + kRestPerWork * (now() - began_at);
      }
      reader_->read(check);
      tell();
    } catch (const std::exception&) {
      // The next reading goes on from there.
    }
  }
}

void MetricWatch::finish(const CancelCheck& meanwhile) try {
  thread_ = {};
  if (has_reader()) {
    reader_->choose(metric_files_in(folder_.work()));
    reader_->read([&, deadline = now() + kLongestLastReading] {
      meanwhile();
      if (now() > deadline) throw Cancelled();
    });
    reader_->read_last_rows();
    tell();
  }
  if (!reader_ || reader_->has_read_all()) append(kJournalEnds);
} catch (const std::exception&) {
  // Without its end in the journal, the client reads the results instead.
}

void MetricWatch::tell() {
  const std::string news = writer_.news_of(reader_->sources());
  append(news);
  const std::string loss = has_warned_ || news.empty() ? "" : diverged_loss(curves_of(reader_->sources()));
  if (loss.empty()) return;
  has_warned_ = true;
  leave_warning(folder_, fmt::format("The job's {} has turned NaN or infinite, so its training has probably diverged",
                                     printable(loss)));
  RunStateFile(folder_).update([&](RunState& state) { state.diverged_loss = loss; });
}

void MetricWatch::append(std::string_view lines) {
  if (unwritten_.append(lines).empty()) return;
  const Fd journal = try_open_file(folder_.metrics(), O_WRONLY | O_CREAT | O_APPEND);
  const ssize_t written = ::write(journal.get(), unwritten_.data(), unwritten_.size());
  if (written > 0) unwritten_.erase(0, static_cast<std::size_t>(written));
  ring_bells(folder_.root, News::kOutput);
}

void mark_metric_files(const RunFolder& folder, const Manifest& present) {
  const fs::path work = folder.work();
  MetricFiles files;
  for (const Entry& entry : present) {
    if (entry.is_file() && may_hold_metrics(entry.path)) files[entry.path] = work / entry.path;
  }
  write_in_place(folder.metric_marks(), encode_marks(files));
}

}  // namespace rrun::agent
