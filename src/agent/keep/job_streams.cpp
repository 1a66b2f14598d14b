#include "agent/keep/job_streams.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <span>
#include <thread>

#include "agent/container/docker.hpp"
#include "agent/container/warm_container.hpp"
#include "base/system.hpp"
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
    const Words words = start.image.empty()        ? Words{own_executable(), "init", folder.root}
                        : !start.container.empty() ? start.container + Words{kAgentInside, "init", kRootInside}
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

// Open to all; the run's folder around it is private.
Fd make_named_pipe(const fs::path& path) {
  if (::mkfifo(path.c_str(), 0600) != 0 || ::chmod(path.c_str(), 0666) != 0) throw_errno("make", path.native());
  Fd pipe = open_file(path, O_RDWR | O_NONBLOCK);
  widen_pipe(pipe.get());
  return pipe;
}

Spool::Spool(const fs::path& pipe, const fs::path& file)
    : pipe_(make_named_pipe(pipe)),
      file_(open_file(file, O_WRONLY | O_CREAT | O_APPEND)),
      written_(size_of(file_.get())) {
  write();
}

int Spool::source() const { return held_.size() < kMostHeld ? pipe_.get() : -1; }

bool Spool::read() {
  const std::size_t before = held_.size();
  if (held_.size() < std::min(stale_ + kMiB, kMostHeld)) read_some(pipe_.get(), held_, kMiB);
  return held_.size() > before;
}

bool Spool::write() {
  if (reserved_ < written_ + kReserveAhead &&
      ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(written_), 2 * kReserveAhead) == 0) {
    reserved_ = written_ + 2 * kReserveAhead;
  }
  const ssize_t count = held_.empty() ? 0 : ::write(file_.get(), held_.data(), held_.size());
  if (count > 0) {
    held_.erase(0, static_cast<std::size_t>(count));
    written_ += static_cast<std::uint64_t>(count);
  }
  stale_ = held_.size();
  return count > 0;
}

wire::OrderMarks OutputOrder::add(std::string turns, std::array<std::string_view, 2> fresh, wire::OrderMark before) {
  if (fresh[0].empty() || fresh[1].empty()) turns.clear();
  if (!contains(turns, "1")) turns.insert(0, "1");
  if (!contains(turns, "2")) turns += '2';
  wire::OrderMarks marks;
  std::array<std::ptrdiff_t, 2> turns_left = {std::ranges::count(turns, '1'), std::ranges::count(turns, '2')};
  std::array<std::ptrdiff_t, 2> lines_left{};
  for (std::size_t stream = 0; stream < 2 && turns.size() > 2; ++stream)
    lines_left.at(stream) = std::ranges::count(fresh.at(stream), '\n');
  for (const char turn : turns) {
    const std::size_t stream = turn == '1' ? 0 : 1;
    std::string_view& rest = fresh.at(stream);
    const std::ptrdiff_t lines = lines_left.at(stream) / turns_left.at(stream);
    lines_left.at(stream) -= lines;
    std::size_t length = 0;
    for (std::ptrdiff_t line = 0; line < lines; ++line) length = rest.find('\n', length) + 1;
    if (--turns_left.at(stream) == 0) length = rest.size();
    if (length == 0) continue;
    if (std::exchange(was_stderr_last_, stream == 1) && stream == 0) marks.push_back(before);
    (stream == 0 ? before.stdout_size : before.stderr_size) += length;
    rest.remove_prefix(length);
  }
  return marks;
}

JobOutput::JobOutput(const RunFolder& folder)
    : stdout_(folder.stdout_pipe(), folder.stdout_spool()),
      stderr_(folder.stderr_pipe(), folder.stderr_spool()),
      marks_(open_file(folder.marks(), O_WRONLY | O_CREAT)),
      marks_size_(size_of(marks_.get())),
      writes_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      watch_of_stdout_(::inotify_add_watch(writes_.get(), folder.stdout_pipe().c_str(), IN_MODIFY)) {
  ::inotify_add_watch(writes_.get(), folder.stderr_pipe().c_str(), IN_MODIFY);
}

bool JobOutput::read_turns(std::string& turns) {
  struct Event {  // an inotify_event, which has no name here
    int wd;
    std::array<std::uint32_t, 3> rest;
  };
  std::array<Event, 256> events{};
  const ssize_t size = ::read(writes_.get(), events.data(), sizeof events);
  for (const Event& event :
       std::span(events).first(static_cast<std::size_t>(std::max<ssize_t>(size, 0)) / sizeof events[0])) {
    const char turn = event.wd == watch_of_stdout_ ? '1' : '2';
    if (!turns.ends_with(turn)) turns += turn;
  }
  return size > 0;
}

bool JobOutput::pump() {
  std::string turns;
  // Until the job pauses, so that the turns are those of the very bytes that have been read.
  for (int round = 0; round < 64; ++round) {
    const bool has_stdout = stdout_.read();
    const bool has_stderr = stderr_.read();
    if (!read_turns(turns) && !has_stdout && !has_stderr) break;
  }
  // The marks first, so that whoever sees the output has them.
  const wire::OrderMarks marks =
      order_.add(turns, {stdout_.fresh(), stderr_.fresh()}, {stdout_.size_before(), stderr_.size_before()});
  const std::string_view bytes = wire::bytes_of(marks);
  if (!marks.empty() &&
      ::pwrite(marks_.get(), bytes.data(), bytes.size(), static_cast<off_t>(marks_size_)) == std::ssize(bytes))
    marks_size_ += bytes.size();
  const bool has_written = stdout_.write();
  return stderr_.write() || has_written;
}

bool JobOutput::finish() {
  // Bounded, because a process that could not be killed may still be writing.
  for (int round = 0; round < 64 && pump(); ++round) continue;
  try {
    std::thread([writes = std::move(writes_)] {}).detach();  // the kernel takes up to 15 ms to close it
  } catch (const std::system_error&) {
    // No process is left for a thread, so it has been closed here.
  }
  return !stdout_.holds_any() && !stderr_.holds_any();
}

}  // namespace rrun::agent
