#include "agent/keep/job_streams.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/container/docker.hpp"
#include "agent/container/warm_container.hpp"
#include "base/units.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {
namespace {

constexpr std::uint64_t kMostHeld = 4 * kMiB;
constexpr std::uint64_t kReserveAhead = 2 * kMiB;  // keeps output live when the job fills the disk

}  // namespace

InitLink::InitLink(const RunFolder& folder, const wire::Start& start) {
  if (folder.has_workspace() && !start.image.empty()) {
    socket_ = warm_container::start_init(folder, start);
  } else {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("make a socket");
    socket_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    const Words words = start.image.empty() ? Words{own_executable(), "init", folder.root}
                                            : Docker::require().run_command(folder, start);
    process_.emplace(Command{words}, ChildSetup{.input = theirs.get(), .errors = theirs.get(), .own_session = true});
  }
  try {
    wire::Channel(Fd(), Fd(::dup(socket_.get()))).send(start);
  } catch (const wire::LinkLost&) {
    // It has failed already, and says why.
  }
}

void InitLink::read_complaints() { is_open_ = is_open_ && read_some(socket_.get(), complaints_, kMiB); }

void InitLink::tell_to_stop() { ::shutdown(socket_.get(), SHUT_WR); }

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
