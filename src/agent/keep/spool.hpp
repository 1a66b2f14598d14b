#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace rrun::agent {

// Carries one of the job's streams from a named pipe to a file. On a full disk it holds bytes back; it drops none.
class Spool {
 public:
  Spool(const fs::path& pipe, const fs::path& file);

  // What to wait on, or -1 while no more can be held.
  [[nodiscard]] int source() const;

  // Moves what is there. True if there may be more.
  bool pump();

  // After the job's end. False if some output could not be written.
  bool finish();

 private:
  Fd pipe_;
  Fd file_;
  std::string held_;
  std::uint64_t written_ = 0;
  std::uint64_t reserved_ = 0;
};

}  // namespace rrun::agent
