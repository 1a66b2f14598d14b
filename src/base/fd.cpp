#include "base/fd.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <random>

#include "base/error.hpp"

namespace rrun {

void Fd::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw_errno("make a pipe");
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd try_open_file(const fs::path& path, int flags) { return Fd(::open(path.c_str(), flags | O_CLOEXEC, 0600)); }

Fd open_file(const fs::path& path, int flags) {
  Fd file = try_open_file(path, flags);
  if (!file) throw_errno((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path.native());
  return file;
}

void set_nonblocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

std::uint64_t size_of(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) throw_errno("measure a file");
  return static_cast<std::uint64_t>(status.st_size);
}

bool wait_until_ready(int fd, short events, Seconds patience) {
  pollfd watched{fd, events, 0};
  return ::poll(&watched, 1, static_cast<int>(std::ceil(std::max(patience.count(), 0.0) * 1000))) > 0;
}

bool read_some(int fd, std::string& buffer, std::size_t most) {
  std::array<char, 65536> block;  // NOLINT(*-member-init): filled by read
  const ssize_t count = ::read(fd, block.data(), std::min(most, block.size()));
  if (count > 0) buffer.append(block.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

std::string read_at(int fd, std::uint64_t offset, std::uint64_t length) {
  std::string bytes(length, '\0');
  std::size_t filled = 0;
  while (filled < length) {
    const ssize_t count = ::pread(fd, &bytes[filled], length - filled, static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("read a file");
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  bytes.resize(filled);
  return bytes;
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_until_ready(fd, POLLOUT, 1s);
    } else if (errno != EINTR) {
      throw_errno("write", name);
    }
  }
}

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
