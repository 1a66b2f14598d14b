#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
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

  // Waits until a message begins to arrive, or else the other end has left.
  bool has_left();

  // The bytes that have arrived, if the descriptor can tell.
  [[nodiscard]] std::optional<std::size_t> unread() const;

  void write(std::string_view bytes);
  std::string read(std::size_t count);

  // One SSH channel has at most 2 MiB under way, which on a far link is the limit of its speed. So large frames take
  // turns among this one's pipes and those of further connections. Any thread may add one.
  void add_lane(std::size_t number, Fd input, Fd output);
  // While no frame is on its way.
  void drop_lanes();
  // Takes the pipes away.
  std::pair<Fd, Fd> release() { return {std::move(input_), std::move(output_)}; }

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
  using Lane = std::pair<Fd, Fd>;  // its input and its output
  void write_to(const Fd& output, std::string_view bytes);
  std::string read_from(const Fd& input, std::size_t count);
  Message next_message();
  const Lane* find_lane(std::size_t number);
  void wait_for(const Fd& fd, short events);

  Fd input_;
  Fd output_;
  CancelCheck cancel_check_;
  std::atomic<Instant> waiting_since_{kNever};
  Seconds longest_silence_ = kForever;
  std::mutex sending_;
  std::mutex changing_lanes_;
  std::map<std::size_t, Lane> lanes_;
  std::size_t large_frames_ = 0;
};

// A frame is three little-endian 32-bit sizes, then the header and the body:
//   header size | body size as sent | body size, which differs if the body is compressed with zstd

inline constexpr std::size_t kMaxFramePart = 16 * kMiB;
inline constexpr std::size_t kMostLanes = 5;  // they are numbered from 1

std::string to_frame(Message message);

// `read` returns exactly as many bytes as it is asked for, or throws.
Message read_frame(const std::function<std::string(std::size_t)>& read);

}  // namespace rrun::wire
