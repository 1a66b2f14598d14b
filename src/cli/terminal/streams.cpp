#include "cli/terminal/streams.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace rrun::cli {

void write_stream(int fd, std::string_view bytes, const CancelCheck& cancel_check) {
  while (!bytes.empty()) {
    if (cancel_check) cancel_check();
    if (!wait_until_ready(fd, POLLOUT, kCancelCheckInterval)) continue;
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

}  // namespace rrun::cli
