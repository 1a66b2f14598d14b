#pragma once

// Lines of text over TCP, between the nodes of one run; and sockets within this host.

#include <sys/socket.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace rrun::agent {

// An IPv4 address of this host, with its interface: `near` itself, else one of its network, else the first real one.
std::pair<std::string, std::string> own_address(const std::string& near);

// On all interfaces.
std::vector<int> free_ports(std::size_t count);

// Each gives an empty descriptor on failure.
Fd listen_on(int port);
Fd accept_within(const Fd& listener, Seconds patience);
Fd connect_within(const std::string& address, int port, Seconds patience);
// `use` is `bind` or `connect`. A path that begins with a zero byte is in the abstract namespace.
Fd use_local_socket(std::string_view path, int type, int (*use)(int, const sockaddr*, socklen_t));

bool send_and_finish(const Fd& socket, const std::string& text);

// All that the other end sends, or nothing if that is too much or takes too long.
std::optional<std::string> receive_all(const Fd& socket, Seconds patience);

// The body of a 200 reply to one plain HTTP request, for the metadata service and Jupyter. `url` has an IPv4 address.
std::optional<std::string> ask_over_http(const std::string& method, const std::string& url, const std::string& header);

}  // namespace rrun::agent
