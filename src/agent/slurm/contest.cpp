#include "agent/slurm/contest.hpp"

#include <cmath>

#include "base/units.hpp"

namespace rrun::agent::slurm {

Contest::Contest(const JobFolder& own, const JobFolder& series, const std::string& heat, HalvingRule rule)
    : file_(series.showings(heat) / own.run_id()), rule_(std::move(rule)), journal_(own.metrics()) {}

void Contest::publish(Showing::State state) {
  own_.state = state;
  make_private_folder(file_.parent_path());
  write_file_atomically(file_, encode_showing(own_));
}

// That of a trial which is over is read only once. One that has fallen silent for good would stop others in vain.
void Contest::read_others() {
  const JobFolder series({file_.parent_path().parent_path()});
  std::map<fs::path, Showing> known = std::exchange(others_, {});
  for (const fs::path& file : items_in(file_.parent_path())) {
    if (file == file_ || !is_plain(file.filename().native(), "")) continue;
    const bool is_over = known.contains(file) && known[file].state != Showing::State::kRunning;
    const Showing other = is_over ? known[file] : decode_showing(read_file(file, kMiB));
    if (other.state != Showing::State::kRunning || series.neighbour(file.filename()).progress().is_heard())
      others_[file] = other;
  }
}

const std::string& Contest::poll() try {
  if (now() < next_poll_at_ || !why_behind_.empty()) return why_behind_;
  next_poll_at_ = now() + 1s;
  const auto place = [this] { return std::tuple(own_.goal.name, own_.rungs.size(), std::isnan(own_.last.value)); };
  const auto before = place();
  if (journal_.catch_up()) own_ = showing_of(journal_.curves(), rule_);
  if (own_.rungs.empty() || (place() == before && now() < next_comparison_at_)) return why_behind_;
  if (place() != before) publish(Showing::State::kRunning);
  next_comparison_at_ = now() + std::max<Seconds>(2s, (now() - began_at_) / 5);
  read_others();
  why_behind_ = why_behind(own_, each_of(others_, [](const auto& other) { return &other.second; }));
  if (!why_behind_.empty()) publish(Showing::State::kStopped);
  return why_behind_;
} catch (const std::exception&) {
  return why_behind_;
}

void Contest::leave(const wire::JobStatus& end) try {
  if (journal_.catch_up()) own_ = showing_of(journal_.curves(), rule_);
  const bool is_through =
      end.has_succeeded() || end.ending == wire::Ending::kTimeLimit;  // --max-time may be its budget
  if (!is_through && end.why_behind.empty()) own_ = {};
  publish(is_through ? Showing::State::kSucceeded : Showing::State::kStopped);
} catch (const std::exception&) {
  // The others go by what it last said.
}

}  // namespace rrun::agent::slurm
