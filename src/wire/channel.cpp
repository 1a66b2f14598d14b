#include "wire/channel.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/system.hpp"

namespace rrun::wire {
namespace {

constexpr std::size_t kSizeWidth = 4;
constexpr std::size_t kLeastForLane = 64 * kKiB;

std::size_t within_limit(std::size_t size) {
  if (size > kMaxFramePart) {
    throw Error(
        fmt::format("a frame of {} is over the protocol's limit of {}", format_size(size), format_size(kMaxFramePart)));
  }
  return size;
}

std::size_t size_at(std::string_view sizes, std::size_t index) {
  std::size_t size = 0;
  for (std::size_t i = kSizeWidth; i-- > 0;)
    size = size << 8U | static_cast<unsigned char>(sizes[index * kSizeWidth + i]);
  return within_limit(size);
}

// Nothing unless it saves a tenth.
std::optional<std::string> compress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> kContext(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string packed(bytes.size() / 10 * 9, '\0');
  const std::size_t size =
      ZSTD_compressCCtx(kContext.get(), packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0) return std::nullopt;
  packed.resize(size);
  return packed;
}

// Weights and archives do not compress, and a sample shows that at a fraction of the cost.
bool looks_compressible(std::string_view bytes) {
  constexpr std::size_t kSample = 8 * kKiB;
  if (bytes.size() < 4 * kSample) return bytes.size() > kKiB;
  return compress(bytes.substr(0, kSample)) || compress(bytes.substr(bytes.size() / 2, kSample));
}

// In two parts, so that a large body is not copied.
struct Frame {
  std::string head;
  std::string body;
};

Frame make_frame(Message message) {
  Encoded encoded = encode(std::move(message));
  const std::size_t body_size = encoded.body.size();
  std::optional<std::string> packed = looks_compressible(encoded.body) ? compress(encoded.body) : std::nullopt;
  Frame frame{.body = std::move(packed ? *packed : encoded.body)};
  for (const std::size_t size : {encoded.header.size(), frame.body.size(), body_size}) {
    for (std::size_t i = 0; i < kSizeWidth; ++i) frame.head += static_cast<char>(within_limit(size) >> (8 * i));
  }
  frame.head += encoded.header;
  return frame;
}

}  // namespace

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
  const Frame frame = make_frame(std::move(message));
  const std::scoped_lock lock(sending_);
  if (frame.body.size() < kLeastForLane) return write(frame.head + frame.body);
  const Fd* output = &output_;
  if (const std::size_t number = ++large_frames_ % (kMostLanes + 1); const Lane* lane = find_lane(number)) {
    write(to_frame(Detour{number}));
    output = &lane->second;
  }
  write_to(*output, frame.head);
  write_to(*output, frame.body);
}

void Channel::add_lane(std::size_t number, Fd input, Fd output) {
  const std::scoped_lock lock(changing_lanes_);
  lanes_.try_emplace(number, std::move(input), std::move(output));
}

void Channel::drop_lanes() {
  const std::scoped_lock lock(changing_lanes_);
  lanes_.clear();
}

const Channel::Lane* Channel::find_lane(std::size_t number) {
  const std::scoped_lock lock(changing_lanes_);
  return lanes_.contains(number) ? &lanes_.at(number) : nullptr;
}

Message Channel::next_message() {
  Message message = read_frame([this](std::size_t count) { return read(count); });
  const auto* detour = std::get_if<Detour>(&message);
  if (detour == nullptr) return message;
  // The other end may have heard of the lane first.
  for (const Instant end = now() + 30s; now() < end; pause(1ms, cancel_check_)) {
    if (const Lane* lane = find_lane(detour->lane))
      return read_frame([&](std::size_t count) { return read_from(lane->first, count); });
  }
  throw LinkLost("one of its connections was closed");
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
  while (std::holds_alternative<Alive>(message)) message = next_message();
  return message;
}

std::optional<Message> Channel::receive_within(Seconds patience, int other) {
  if (cancel_check_) cancel_check_();
  std::array<pollfd, 2> sources = {{{input_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
  if (::poll(sources.data(), sources.size(), static_cast<int>(patience / 1ms)) <= 0 || sources[0].revents == 0)
    return std::nullopt;
  Message message = next_message();
  return std::holds_alternative<Alive>(message) ? std::nullopt : std::optional(std::move(message));
}

void Channel::write(std::string_view bytes) { write_to(output_, bytes); }

bool Channel::has_left() {
  wait_for(input_, POLLIN);
  return unread() == 0;
}

std::optional<std::size_t> Channel::unread() const {
  int arrived = 0;
  return ::ioctl(input_.get(), FIONREAD, &arrived) == 0 ? std::optional(static_cast<std::size_t>(arrived))
                                                        : std::nullopt;
}

std::string Channel::read(std::size_t count) { return read_from(input_, count); }

void Channel::write_to(const Fd& output, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(output.get(), bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN || errno == EINTR) {
      wait_for(output, POLLOUT);
    } else {
      throw LinkLost("the connection was closed");
    }
  }
}

std::string Channel::read_from(const Fd& input, std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const ssize_t got = ::read(input.get(), &bytes[filled], count - filled);
    if (got > 0) {
      filled += static_cast<std::size_t>(got);
    } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait_for(input, POLLIN);
    } else {
      throw LinkLost("the connection was closed");
    }
  }
  return bytes;
}

void Channel::wait_for(const Fd& fd, short events) {
  waiting_since_ = now();
  std::size_t arrived = 0;
  // Counted in polls, since the time that this computer has slept says nothing about the other end.
  for (Seconds quiet{0}; !wait_until_ready(fd.get(), events, kCancelCheckInterval); quiet += kCancelCheckInterval) {
    if (cancel_check_) cancel_check_();
    if (const auto before = std::exchange(arrived, unread().value_or(0)); arrived != before) quiet = 0s;
    if (quiet > longest_silence_) throw LinkLost("no answer");
  }
  waiting_since_ = kNever;
}

Seconds Channel::silence() const { return std::max<Seconds>(now() - waiting_since_.load(), 0s); }

void Channel::close() {
  drop_lanes();
  input_.close();
  output_.close();
}

std::string to_frame(Message message) {
  const Frame frame = make_frame(std::move(message));
  return frame.head + frame.body;
}

Message read_frame(const std::function<std::string(std::size_t)>& read) {
  const std::string sizes = read(3 * kSizeWidth);
  const std::size_t header_size = size_at(sizes, 0);
  const std::size_t sent_size = size_at(sizes, 1);
  const std::size_t body_size = size_at(sizes, 2);
  Encoded encoded;
  encoded.header = read(header_size);
  encoded.body = read(sent_size);
  if (sent_size != body_size) {
    const std::string packed = std::exchange(encoded.body, std::string(body_size, '\0'));
    if (ZSTD_decompress(encoded.body.data(), body_size, packed.data(), packed.size()) != body_size)
      throw Error("damaged data: a frame does not decompress");
  }
  return decode(std::move(encoded));
}

}  // namespace rrun::wire
