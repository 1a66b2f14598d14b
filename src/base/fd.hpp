#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/time.hpp"

namespace rrun {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() { close(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

struct Pipe {
  Fd read_end;
  Fd write_end;
};

// No descriptor made here is inherited by child processes. New files are private to the user.
Pipe make_pipe();
Fd open_file(const fs::path& path, int flags);
Fd try_open_file(const fs::path& path, int flags);

void set_nonblocking(int fd);
std::uint64_t size_of(int fd);

// Whether `events` (POLLIN, POLLOUT), an error or a hang-up came within `patience`.
bool wait_until_ready(int fd, short events, Seconds patience);

// Appends one read's worth to `buffer`, possibly nothing. False at the end of the stream.
bool read_some(int fd, std::string& buffer, std::size_t most);

// Shorter than `length` only at the end of the file.
std::string read_at(int fd, std::uint64_t offset, std::uint64_t length);

// `name` is what an error calls the destination.
void write_all(int fd, std::string_view bytes, std::string_view name);

// Whether a server could listen on this port of 127.0.0.1.
bool is_port_free(int port);

// One that is, below the range from which outgoing connections get theirs.
int find_free_port(bool (*is_free)(int port) = is_port_free);

}  // namespace rrun
