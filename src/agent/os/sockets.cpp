#include "agent/os/sockets.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <bit>

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/un.h>
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

Fd new_socket() { return Fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

sockaddr endpoint(const std::string& address, int port) {
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port))};
  ::inet_pton(AF_INET, address.c_str(), &place.sin_addr);
  return std::bit_cast<sockaddr>(place);
}

}  // namespace

std::pair<std::string, std::string> own_address(const std::string& near) {
  const auto number = [](const sockaddr& place) { return std::bit_cast<sockaddr_in>(place).sin_addr; };
  const in_addr_t wanted = number(endpoint(near, 0)).s_addr;
  std::pair<std::string, std::string> best;
  int best_fit = 0;
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return best;
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET || (each->ifa_flags & IFF_LOOPBACK) != 0)
      continue;
    const in_addr_t difference = number(*each->ifa_addr).s_addr ^ wanted;
    const int fit = difference == 0                                           ? 3
                    : (difference & number(*each->ifa_netmask).s_addr) == 0   ? 2
                    : !std::string_view(each->ifa_name).starts_with("docker") ? 1
                                                                              : 0;
    if (fit > best_fit) best = {::inet_ntoa(number(*each->ifa_addr)), each->ifa_name};
    best_fit = std::max(best_fit, fit);
  }
  ::freeifaddrs(interfaces);
  return best;
}

std::vector<int> free_ports(std::size_t count) {
  std::vector<int> ports;
  while (ports.size() < count)
    add_once(ports, find_free_port([](int each) { return static_cast<bool>(listen_on(each)); }));
  return ports;
}

Fd listen_on(int port) {
  Fd socket = new_socket();
  const sockaddr place = endpoint("0.0.0.0", port);
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  return ::bind(socket.get(), &place, sizeof place) == 0 && ::listen(socket.get(), 128) == 0 ? std::move(socket) : Fd();
}

Fd accept_within(const Fd& listener, Seconds patience) {
  return wait_until_ready(listener.get(), POLLIN, patience)
             ? Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))
             : Fd();
}

Fd connect_within(const std::string& address, int port, Seconds patience) {
  Fd socket = new_socket();
  const sockaddr place = endpoint(address, port);
  if (::connect(socket.get(), &place, sizeof place) != 0 && errno != EINPROGRESS) return {};
  int error = 0;
  socklen_t size = sizeof error;
  const bool connected = wait_until_ready(socket.get(), POLLOUT, patience) &&
                         ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
  return connected ? std::move(socket) : Fd();
}

Fd use_local_socket(std::string_view path, int type, int (*use)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  Fd socket(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(socket) : Fd();
}

bool send_and_finish(const Fd& socket, const std::string& text) try {
  if (!socket) return false;
  write_all(socket.get(), text, "another node");
  return ::shutdown(socket.get(), SHUT_WR) == 0;
} catch (const Error&) {
  return false;
}

std::optional<std::string> receive_all(const Fd& socket, Seconds patience) {
  std::string text;
  for (const Instant deadline = now() + patience; socket && now() < deadline && text.size() < kMiB;) {
    if (wait_until_ready(socket.get(), POLLIN, kCancelCheckInterval) && !read_some(socket.get(), text, kMiB))
      return text;
  }
  return std::nullopt;
}

std::optional<std::string> ask_over_http(const std::string& method, const std::string& url,
                                         const std::string& header) try {
  const std::string place = url.substr(url.find("//") + 2);
  const std::string authority = place.substr(0, place.find('/'));
  const Words parts = split(authority + ":80", ':');
  const Fd socket = connect_within(parts[0] == "localhost" ? "127.0.0.1" : parts[0],
                                   static_cast<int>(parse_number(parts[1]).value_or(0)), 1s);
  if (!socket) return std::nullopt;
  write_all(socket.get(),
            fmt::format("{} {} HTTP/1.0\r\nHost: {}\r\nContent-Length: 0\r\n{}\r\n\r\n", method,
                        place.substr(authority.size()), authority, header),
            url);
  const std::string reply = receive_all(socket, 2s).value_or("");
  const auto body = reply.find("\r\n\r\n");
  return body != std::string::npos && reply.substr(reply.find(' ') + 1).starts_with("200")
             ? std::optional(reply.substr(body + 4))
             : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace rrun::agent
