#include "base/loopback.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <random>

#include "base/fd.hpp"

namespace rrun {

bool is_port_free(int port) {
  const Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

int find_free_port(bool (*is_free)(int port)) {
  std::random_device entropy;
  int port = 0;
  for (int attempt = 0; attempt < 100 && (port == 0 || !is_free(port)); ++attempt)
    port = std::uniform_int_distribution(20000, 29999)(entropy);
  return port;
}

}  // namespace rrun
