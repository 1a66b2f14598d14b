#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"
#include "wire/messages.hpp"

namespace rrun::wire {

// The other end is gone. Nothing is wrong with the run, and a new connection may carry on.
class LinkLost : public Error {
 public:
  using Error::Error;
};

// Messages over a pair of pipes. It never reads ahead, so the pipes can carry other bytes before and after.
class Channel {
 public:
  Channel(Fd input, Fd output, CancelCheck cancel_check = {});

  void send(Message message);
  Message receive();

  // Nothing if no message has begun to arrive by the time that `patience` is over, or `other` can be read.
  std::optional<Message> receive_within(Seconds patience, int other);

  void write(std::string_view bytes);
  std::string read(std::size_t count);

  // From now on a wait in which nothing at all arrives for this long is a `LinkLost`.
  void limit_silence(Seconds longest) { longest_silence_ = longest; }

  // Sends `Alive` if that needs no waiting. Any thread may call it.
  void try_to_pulse();

  // How long the other end has kept this one waiting. Any thread may ask.
  [[nodiscard]] Seconds silence() const;

  // For other bytes than messages.
  [[nodiscard]] std::pair<int, int> ends() const { return {input_.get(), output_.get()}; }

  void close();

 private:
  void wait_for(const Fd& fd, short events);

  Fd input_;
  Fd output_;
  CancelCheck cancel_check_;
  std::atomic<Instant> waiting_since_{kNever};
  Seconds longest_silence_ = kForever;
  std::mutex sending_;
};

// A frame is three little-endian 32-bit sizes, then the header and the body:
//   header size | body size as sent | body size, which differs if the body is compressed with zstd

inline constexpr std::size_t kMaxFramePart = 16 * kMiB;

std::string to_frame(Message message);

// `read` returns exactly as many bytes as it is asked for, or throws.
Message read_frame(const std::function<std::string(std::size_t)>& read);

}  // namespace rrun::wire
