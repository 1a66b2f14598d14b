#include "agent/keep/spool.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr std::uint64_t kMostHeld = 4 * kMiB;
constexpr std::uint64_t kReserveAhead = 2 * kMiB;  // keeps output live when the job fills the disk

}  // namespace

Spool::Spool(const fs::path& pipe, const fs::path& file) : file_(open_file(file, O_WRONLY | O_CREAT | O_APPEND)) {
  // Open to all, for a container that runs as another user; the run's folder around it is private.
  if (::mkfifo(pipe.c_str(), 0600) != 0 || ::chmod(pipe.c_str(), 0666) != 0) throw_errno("make", pipe.native());
  pipe_ = open_file(pipe, O_RDWR | O_NONBLOCK);  // as a writer too, so that it never reads as closed
  ::fcntl(pipe_.get(), F_SETPIPE_SZ, static_cast<int>(kMiB));
  pump();
}

int Spool::source() const { return held_.size() < kMostHeld ? pipe_.get() : -1; }

bool Spool::pump() {
  const std::size_t before = held_.size();
  for (std::size_t seen = std::string::npos;
       seen != held_.size() && held_.size() < std::min(before + kMiB, kMostHeld);) {
    seen = held_.size();
    read_some(pipe_.get(), held_, kMiB);
  }
  const bool read_any = held_.size() > before;
  if (reserved_ < written_ + kReserveAhead &&
      ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(written_), 2 * kReserveAhead) == 0) {
    reserved_ = written_ + 2 * kReserveAhead;
  }
  const ssize_t count = held_.empty() ? 0 : ::write(file_.get(), held_.data(), held_.size());
  if (count > 0) {
    held_.erase(0, static_cast<std::size_t>(count));
    written_ += static_cast<std::uint64_t>(count);
  }
  return read_any || count > 0;
}

bool Spool::finish() {
  // Bounded, because a process that could not be killed may still be writing.
  for (int round = 0; round < 64 && pump(); ++round) continue;
  return held_.empty();
}

}  // namespace rrun::agent
