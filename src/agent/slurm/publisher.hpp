#pragma once

#include <array>

#include "agent/slurm/records.hpp"
#include "wire/order_marks.hpp"

namespace rrun::agent::slurm {

// Copies what a job has in its node's own folder to the shared one. What the disk refuses stays, and is tried again.
class Publisher {
 public:
  Publisher(RunFolder local, JobFolder shared);

  [[nodiscard]] bool has_news() const;

  // Sets the sizes in `progress`, to which the files are whole on the disk. Throws if it has refused any.
  void publish(Progress& progress);

 private:
  struct Stream {
    fs::path local;
    fs::path shared;
    std::uint64_t before = 0;  // of earlier tries
    std::uint64_t sent = 0;
  };

  void send(Stream& stream, std::uint64_t up_to) const;
  void send_if_changed(const fs::path& local, const fs::path& shared);

  RunFolder local_;
  JobFolder shared_;
  Stream stdout_;
  Stream stderr_;
  Stream marks_;
  Stream samples_;
  Stream metrics_;
  Stream warnings_;
  std::map<fs::path, Instant> versions_;
};

}  // namespace rrun::agent::slurm
