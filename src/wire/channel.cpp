#include "wire/channel.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <sys/ioctl.h>
#include "base/tuning.hpp"
#include "wire/frame.hpp"

namespace rrun::wire {

Channel::Channel(Fd input, Fd output, CancelCheck cancel_check)
    : input_(std::move(input)), output_(std::move(output)), cancel_check_(std::move(cancel_check)) {
  set_nonblocking(input_.get());
  set_nonblocking(output_.get());
  if (!input_ || !output_) return;  // it carries one message
  widen_pipe(input_.get());
  widen_pipe(output_.get());
}

void Channel::send(Message message) {
  if (cancel_check_) cancel_check_();
  const std::string frame = to_frame(std::move(message));
  const std::scoped_lock lock(sending_);
  write(frame);
}

// So short a write to a pipe is whole or nothing.
void Channel::try_to_pulse() {
  const std::unique_lock lock(sending_, std::try_to_lock);
  const std::string frame = to_frame(Alive{});
  [[maybe_unused]] const auto written = lock ? ::write(output_.get(), frame.data(), frame.size()) : 0;
}

Message Channel::receive() {
  if (cancel_check_) cancel_check_();
  Message message = Alive{};
  while (std::holds_alternative<Alive>(message))
    message = read_frame([this](std::size_t count) { return read(count); });
  return message;
}

void Channel::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(output_.get(), bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN || errno == EINTR) {
      wait_for(output_, POLLOUT);
    } else {
      throw LinkLost("the connection was closed");
    }
  }
}

std::string Channel::read(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const ssize_t got = ::read(input_.get(), &bytes[filled], count - filled);
    if (got > 0) {
      filled += static_cast<std::size_t>(got);
    } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait_for(input_, POLLIN);
    } else {
      throw LinkLost("the connection was closed");
    }
  }
  return bytes;
}

void Channel::wait_for(const Fd& fd, short events) {
  waiting_since_ = now();
  int arrived = 0;
  // Counted in polls, since the time that this computer has slept says nothing about the other end.
  for (Seconds quiet{0}; !wait_until_ready(fd.get(), events, kCancelCheckInterval); quiet += kCancelCheckInterval) {
    if (cancel_check_) cancel_check_();
    const int before = arrived;
    ::ioctl(input_.get(), FIONREAD, &arrived);
    if (arrived != before) quiet = 0s;
    if (quiet > longest_silence_) throw LinkLost("no answer");
  }
  waiting_since_ = kNever;
}

Seconds Channel::silence() const { return std::max<Seconds>(now() - waiting_since_.load(), 0s); }

void Channel::close() {
  input_.close();
  output_.close();
}

}  // namespace rrun::wire
