#include "agent/keep/init_link.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "agent/container/docker.hpp"
#include "agent/container/warm_container.hpp"
#include "base/units.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {

InitLink::InitLink(const RunFolder& folder, const wire::Start& start) {
  if (folder.has_workspace() && !start.image.empty()) {
    socket_ = warm_container::start_init(folder, start);
  } else {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("make a socket");
    socket_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    const Words words = start.image.empty() ? Words{own_executable(), "init", folder.root}
                                            : Docker::require().run_command(folder, start);
    process_.emplace(Command{words}, ChildSetup{.input = theirs.get(), .errors = theirs.get(), .own_session = true});
  }
  try {
    wire::Channel(Fd(), Fd(::dup(socket_.get()))).send(start);
  } catch (const wire::LinkLost&) {
    // It has failed already, and says why.
  }
}

void InitLink::read_complaints() { is_open_ = is_open_ && read_some(socket_.get(), complaints_, kMiB); }

void InitLink::tell_to_stop() { ::shutdown(socket_.get(), SHUT_WR); }

}  // namespace rrun::agent
