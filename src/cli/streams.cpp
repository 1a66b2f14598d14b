#include "cli/streams.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace rrun::cli {
namespace {

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; }));
}

}  // namespace

void write_stream(int fd, std::string_view bytes, const Checkpoint& checkpoint) {
  while (!bytes.empty()) {
    if (checkpoint) checkpoint();
    if (!wait_until_ready(fd, POLLOUT, kCheckpointInterval)) continue;
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EPIPE) {
      throw ReaderGone();
    } else if (errno != EINTR && errno != EAGAIN) {
      throw_errno("write to", fd == STDOUT_FILENO ? "stdout" : "stderr");
    }
  }
}

void print(std::string_view text) { write_stream(STDOUT_FILENO, text, {}); }

void print_to_stderr(std::string_view text) { write_stream(STDERR_FILENO, text, {}); }

std::string format_table(const std::vector<Words>& rows) {
  std::vector<std::size_t> widths;
  for (const Words& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  std::string text;
  for (const Words& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      text.append(cell).append(i + 1 < row.size() ? std::string(widths[i] - width_of(cell) + 2, ' ') : "\n");
    }
  }
  return text;
}

}  // namespace rrun::cli
