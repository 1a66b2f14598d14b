#include "agent/serve/watcher.hpp"

#include <fcntl.h>

#include "base/files.hpp"

namespace rrun::agent {
namespace {

constexpr std::uint64_t kMostOutputPerReport = kMiB;
constexpr Seconds kLeastBetweenSamples = 2s;  // alone, for which the client is woken
constexpr Seconds kFastRound = 1s;            // for a full report to arrive, and the next request
constexpr Seconds kLongestStream = 250ms;     // after which the client has its say again

std::string read_spool(const fs::path& path, std::uint64_t offset, std::uint64_t size) {
  return offset < size ? read_at(open_file(path, O_RDONLY).get(), offset, std::min(size - offset, kMostOutputPerReport))
                       : "";
}

// Without what changes merely because time passes.
std::string state_in(wire::Report report) {
  report.clock = report.job.ended_at = {};
  report.time_left = report.job.processor_time = {};
  report.disk_free = report.samples_size = 0;
  return wire::encode(std::move(report)).header;
}

}  // namespace

// A cluster's job writes on another host, from where no bell is heard.
Watcher::Watcher(wire::Channel& channel, RunFolder folder, bool is_queued)
    : channel_(channel), folder_(std::move(folder)), is_queued_(is_queued), vigil_(is_queued ? 25ms : 500ms) {
  if (!is_queued) bell_.emplace(folder_.root, News::kOutput);
}

bool Watcher::has_news(const wire::Watch& watch, const wire::Report& report, const JobView& job) {
  if (std::exchange(notes_read_at_, job.looked_at()) != job.looked_at() || !is_queued_) {
    warnings_ = split(read_if_any(folder_.warnings(), kMiB), '\0');
    packages_size_ = size_or_zero(folder_.packages());
  }
  const std::string before = std::exchange(last_state_, state_in(report) + std::to_string(packages_size_));
  return before != last_state_ || report.job.phase != wire::Phase::kRunning ||
         report.stdout_size > watch.stdout_offset || report.stderr_size > watch.stderr_offset ||
         report.metrics_size > watch.metrics_offset || warnings_.size() > watch.warnings_seen ||
         (report.samples_size > watch.samples_offset && now() > samples_sent_at_ + kLeastBetweenSamples);
}

// With no round trip for each part. Output that a mark is about has to come with that.
void Watcher::send_stdout_ahead(wire::Watch& watch, wire::Report& report, JobView& job) {
  for (const Instant end = now() + kLongestStream; report.stdout_size > watch.stdout_offset + kMostOutputPerReport &&
                                                   report.marks_size <= watch.marks_offset && now() < end;) {
    wire::Shown part{.bytes = read_spool(folder_.stdout_spool(), watch.stdout_offset, report.stdout_size)};
    watch.stdout_offset += part.bytes.size();
    channel_.send(std::move(part));
    report = job.report();
    has_news(watch, report, job);  // for the warnings that go with it
  }
}

wire::Report Watcher::answer(wire::Watch watch, JobView& job) {
  const Instant end = now() + watch.patience;
  wire::Report news = job.report();
  for (bool is_called = false; !has_news(watch, news, job) && !is_called && now() < end; news = job.report())
    is_called = vigil_.rest_unless_readable(channel_.ends().first, end - now());
  // What is under way on a slow link would keep the client from noticing that, and from cancelling, for minutes.
  if (!is_queued_ && now() < backlog_left_at_ + kFastRound) send_stdout_ahead(watch, news, job);
  news.bytes = read_spool(folder_.stdout_spool(), watch.stdout_offset, news.stdout_size);
  news.stdout_length = news.bytes.size();
  if (news.stdout_length == kMostOutputPerReport) backlog_left_at_ = now();
  news.bytes += read_spool(folder_.stderr_spool(), watch.stderr_offset, news.stderr_size);
  news.stderr_length = news.bytes.size() - news.stdout_length;
  if (!news.bytes.empty()) vigil_.note_news();
  const std::string marks = read_spool(folder_.marks(), watch.marks_offset, news.marks_size);
  news.marks_length = marks.size();
  news.bytes += marks + read_spool(folder_.samples(), watch.samples_offset, news.samples_size);
  if (news.samples_size > watch.samples_offset) samples_sent_at_ = now();
  news.metrics = read_spool(folder_.metrics(), watch.metrics_offset, news.metrics_size);

  for (std::size_t number = watch.warnings_seen; number < warnings_.size(); ++number)
    news.warnings.push_back(warnings_[number]);
  if (packages_size_ != watch.packages_size) news.packages = read_if_any(folder_.packages(), kMiB);
  return news;
}

}  // namespace rrun::agent
