#include "wire/tunnel.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "base/units.hpp"

namespace rrun::wire {
namespace {

// Past this much that one side has not taken, the other is not read.
constexpr std::size_t kMostUnsent = kMiB;
constexpr std::size_t kLargestPiece = 64 * kKiB;

// Sent as it lies in memory, which is the same on all of rrun's processors.
struct PieceHeader {
  std::uint32_t flow = 0;
  std::uint32_t port = 0;  // to connect to; only a flow's first piece has one
  std::uint32_t size = 0;  // 0 in any other: its sender has no more to say
};

Fd private_socket(int descriptor) {
  const int yes = 1;
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  ::setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  ::setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  return Fd(descriptor);
}

// `use` is bind or connect. Empty if that fails.
Fd on_loopback(int family, int port, int (*use)(int, const sockaddr*, socklen_t)) {
  sockaddr_in four{};
  sockaddr_in6 six{};
  four.sin_family = AF_INET;
  six.sin6_family = AF_INET6;
  four.sin_port = six.sin6_port = htons(static_cast<std::uint16_t>(port));
  four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  six.sin6_addr = in6addr_loopback;
  Fd socket = private_socket(::socket(family, SOCK_STREAM, 0));
  const int result = family == AF_INET ? use(socket.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
                                       : use(socket.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six);
  return result == 0 ? std::move(socket) : Fd();
}

// False if the reader has gone.
bool write_some(int descriptor, std::string& bytes) {
  const ssize_t count = bytes.empty() ? 0 : ::write(descriptor, bytes.data(), bytes.size());
  bytes.erase(0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return count >= 0 || errno == EAGAIN || errno == EINTR;
}

class TunnelEnd {
 public:
  TunnelEnd(std::pair<int, int> ends, const std::vector<Entrance>& entrances)
      : input_(ends.first), output_(ends.second), entrances_(entrances) {}

  bool take_turn() {
    wait();
    for (const Entrance& entrance : entrances_) admit(entrance);
    if (may_receive() && !read_some(input_, received_, kMiB)) return false;
    while (deliver_piece()) continue;
    for (auto& [number, flow] : flows_) serve(number, flow);
    std::erase_if(flows_, [](const auto& each) { return each.second.is_read_out && each.second.is_shut; });
    return write_some(output_, unsent_);
  }

 private:
  struct Flow {
    Fd socket;
    std::string unsent;
    bool is_read_out = false;
    bool is_ending = false;  // nothing more comes for it
    bool is_shut = false;
  };

  [[nodiscard]] bool may_receive() const {
    return std::ranges::all_of(flows_, [](const auto& each) { return each.second.unsent.size() < kMostUnsent; });
  }

  [[nodiscard]] bool may_read(const Flow& flow) const { return !flow.is_read_out && unsent_.size() < kMostUnsent; }

  void wait() const {
    std::vector<pollfd> all;
    const auto add = [&all](bool is_wanted, int descriptor, short event) {
      if (is_wanted) all.push_back({descriptor, event, 0});
    };
    add(may_receive(), input_, POLLIN);
    add(!unsent_.empty(), output_, POLLOUT);
    for (const Entrance& entrance : entrances_) add(true, entrance.listener.get(), POLLIN);
    for (const auto& [number, flow] : flows_) {
      add(may_read(flow), flow.socket.get(), POLLIN);
      add(!flow.unsent.empty(), flow.socket.get(), POLLOUT);
    }
    ::poll(all.data(), static_cast<nfds_t>(all.size()), static_cast<int>(kCancelCheckInterval / 1ms));
  }

  void send(PieceHeader header, std::string_view bytes = {}) {
    header.size = static_cast<std::uint32_t>(bytes.size());
    unsent_.append(reinterpret_cast<const char*>(&header), sizeof header).append(bytes);
  }

  void admit(const Entrance& entrance) {
    Fd socket = private_socket(::accept(entrance.listener.get(), nullptr, nullptr));
    if (!socket) return;
    set_nonblocking(socket.get());
    flows_[++last_flow_].socket = std::move(socket);
    send({last_flow_, static_cast<std::uint32_t>(entrance.far_port)});
  }

  bool deliver_piece() {
    PieceHeader header;
    if (received_.size() < sizeof header) return false;
    std::memcpy(&header, received_.data(), sizeof header);
    if (header.size > kLargestPiece || (header.port != 0 && !entrances_.empty()))
      throw Error("damaged data: the tunnel for ports is out of step");
    if (received_.size() < sizeof header + header.size) return false;
    if (header.port != 0) {
      Fd& socket = flows_[header.flow].socket = on_loopback(AF_INET, static_cast<int>(header.port), ::connect);
      if (!socket) socket = on_loopback(AF_INET6, static_cast<int>(header.port), ::connect);
      if (socket) set_nonblocking(socket.get());
    } else if (const auto flow = flows_.find(header.flow); flow != flows_.end()) {
      flow->second.unsent.append(received_, sizeof header, header.size);
      flow->second.is_ending = header.size == 0;
    }
    received_.erase(0, sizeof header + header.size);
    return true;
  }

  void serve(std::uint32_t number, Flow& flow) {
    if (!write_some(flow.socket.get(), flow.unsent)) flow.unsent.clear();
    if (flow.is_ending && flow.unsent.empty() && !std::exchange(flow.is_shut, true))
      ::shutdown(flow.socket.get(), SHUT_WR);
    if (!may_read(flow)) return;
    std::string bytes;
    flow.is_read_out = !flow.socket || !read_some(flow.socket.get(), bytes, kLargestPiece);
    if (flow.is_read_out || !bytes.empty()) send({number}, bytes);
  }

  int input_;
  int output_;
  const std::vector<Entrance>& entrances_;
  std::string received_;
  std::string unsent_;
  std::map<std::uint32_t, Flow> flows_;
  std::uint32_t last_flow_ = 0;
};

}  // namespace

Entrance make_entrance(int port, int far_port) {
  Fd listener = on_loopback(AF_INET, port, ::bind);
  if (!listener || ::listen(listener.get(), SOMAXCONN) != 0)
    throw Error("cannot listen to port " + std::to_string(port));
  set_nonblocking(listener.get());
  return {std::move(listener), far_port};
}

void run_tunnel(std::pair<int, int> input_and_output, const std::vector<Entrance>& entrances,
                const CancelCheck& cancel_check) {
  for (TunnelEnd end(input_and_output, entrances); end.take_turn();) {
    if (cancel_check) cancel_check();
  }
}

}  // namespace rrun::wire
