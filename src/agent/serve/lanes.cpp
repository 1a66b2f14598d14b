#include "agent/serve/lanes.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "agent/os/sockets.hpp"

namespace rrun::agent {
namespace {

// In the abstract namespace, which needs no file and reaches no other host.
Fd use_lane_socket(const std::string& name, int (*use)(int, const sockaddr*, socklen_t)) {
  return use_local_socket('\0' + ("rrun-lanes-" + name), SOCK_SEQPACKET, use);
}

// Any user of the host can reach such a socket.
bool is_own_user(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

// A lane's number and its two pipes, as they cross the socket.
struct Parcel {
  using Pipes = std::array<int, 2>;

  std::size_t lane = 0;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Pipes))> control{};
  iovec data{&lane, sizeof lane};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Lanes::Lanes(wire::Channel& channel, const std::string& name)
    : channel_(channel), listener_(use_lane_socket(name, ::bind)) {
  if (::listen(listener_.get(), wire::kMostLanes) == 0)
    thread_ = std::jthread([this](const std::stop_token& stop) { admit(stop); });
}

Lanes::~Lanes() {
  thread_.request_stop();
  ::shutdown(listener_.get(), SHUT_RDWR);
  thread_ = {};
  channel_.drop_lanes();
}

void Lanes::admit(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Fd caller = accept_within(listener_, kCancelCheckInterval);
    Parcel parcel;
    if (!caller || !is_own_user(caller) || !wait_until_ready(caller.get(), POLLIN, 1s) ||
        ::recvmsg(caller.get(), &parcel.message, MSG_CMSG_CLOEXEC) <= 0 ||
        parcel.message.msg_controllen != parcel.control.size())
      continue;
    Parcel::Pipes pipes{};
    std::memcpy(pipes.data(), CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof pipes);
    Fd input(pipes[0]);
    Fd output(pipes[1]);
    const std::string welcome = wire::to_frame(wire::Done{});
    if (::write(output.get(), welcome.data(), welcome.size()) != std::ssize(welcome)) continue;
    channel_.add_lane(parcel.lane, std::move(input), std::move(output));
    joined_.push_back(std::move(caller));
  }
}

void join_as_lane(const wire::Join& request) {
  const Fd socket = use_lane_socket(request.name, ::connect);
  if (!socket || !is_own_user(socket)) throw Error("the first connection is not on this host");
  Parcel parcel{request.lane};
  const Parcel::Pipes pipes = {STDIN_FILENO, STDOUT_FILENO};
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof pipes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), pipes.data(), sizeof pipes);
  if (::sendmsg(socket.get(), &parcel.message, 0) < 0) throw_errno("join the first connection");
  while (!wait_until_ready(socket.get(), POLLIN, 1min)) continue;
}

}  // namespace rrun::agent
