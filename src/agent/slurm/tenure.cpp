#include "agent/slurm/tenure.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "agent/files/results.hpp"
#include "agent/os/processes.hpp"
#include "agent/state/block.hpp"

namespace rrun::agent::slurm {

Tenure::Tenure(const JobFolder& folder, const RunFolder& local, Progress first)
    : progress(std::move(first)),
      folder_(folder),
      publisher_(local, folder),
      name_(fmt::format("{} {}", progress.job_id, progress.restart)),
      orders_(RunStateFile(folder).read()),
      open_files_(words_in(folder.open_files())) {
  block::save(folder_.owner_file(), name_);
}

void Tenure::read_orders() try {
  if (::access(folder_.owner_file().c_str(), F_OK) != 0 && errno == ENOENT) throw Superseded();
  if (block::load(folder_.owner_file()) != name_) throw Superseded();
  orders_ = RunStateFile(folder_).read_if_any().value_or(orders_);
} catch (const Error&) {
  // A disk that fails for a moment must not end the job.
}

void Tenure::note_open_files() {
  const std::vector<pid_t> processes = descendants();
  const fs::path inside =
      RunFolder{kRootInside}.tree().native() + (folder_.subfolder().empty() ? "" : "/" + folder_.subfolder());
  Words open = files_being_written(processes, fs::canonical(folder_.work())) + files_being_written(processes, inside);
  std::ranges::sort(open);
  if (open == open_files_) return;
  write_file_atomically(folder_.open_files(), join(open, {"\0", 1}));
  open_files_ = std::move(open);
}

bool Tenure::write_news() {
  read_orders();  // a node that has hung may have been superseded long ago
  try {
    publisher_.publish(progress);
    progress.disk_problem.clear();
  } catch (const std::exception& failure) {
    progress.disk_problem = std::string(failure.what()).substr(0, 400);
  }
  const bool is_typed_to = orders_.terms.has_typist && progress.disk_problem.empty();
  next_news_at_ = now() + (is_typed_to ? 20ms : progress.disk_problem.empty() ? 200ms : 2000ms);
  progress.written_at = now();
  try {
    folder_.save(progress);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Tenure::keep_up() {
  if (now() >= next_reading_at_) {
    next_reading_at_ = now() + kOpenFilesInterval;
    read_orders();
    try {
      if (progress.step == Progress::Step::kRunning) note_open_files();
    } catch (const std::exception&) {
      // It is tried again in a second.
    }
  }
  if (now() >= progress.written_at + kHeartbeat || (now() >= next_news_at_ && publisher_.has_news())) write_news();
}

void Tenure::advance_to(Progress::Step step, Seconds patience) {
  progress.step = step;
  for (const Instant deadline = now() + patience; !write_news() && now() < deadline;) pause(1s);
}

}  // namespace rrun::agent::slurm
