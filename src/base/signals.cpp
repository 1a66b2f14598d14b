#include "base/signals.hpp"

#include <fcntl.h>

#include <atomic>
#include <csignal>

namespace rrun {
namespace {

std::atomic<int> signal_count;

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

}  // namespace

void count_signals(std::initializer_list<int> signals) {
  for (const int number : signals) handle(number, [](int) { ++signal_count; });
}

int interruptions() { return signal_count; }

void wake_on_child_exit() {
  handle(SIGCHLD, [](int) {});
}

void prepare_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // where a parent ignores it, no exit status could be read
  for (int fd = 0; fd <= 2; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

}  // namespace rrun
