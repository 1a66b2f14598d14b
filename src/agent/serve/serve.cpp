#include "agent/serve/serve.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/serve/inbox.hpp"
#include "agent/serve/lanes.hpp"
#include "agent/serve/server.hpp"
#include "agent/slurm/queued_job.hpp"
#include "base/files.hpp"
#include "wire/tunnel.hpp"

namespace rrun::agent {
namespace {

using namespace wire;

// Tells the client that the link works, which over a slow one or during a long request nothing else may do.
void pulse(const std::stop_token& stop, Channel& channel) {
  while (!stops_within(stop, kPulseInterval)) {
    if (channel.silence() < kPulseInterval) channel.try_to_pulse();
  }
}

// `kubectl exec` may drop what is still on its way when the command ends.
void wait_for_client_to_leave() {
  std::string unread;
  for (const Instant deadline = now() + 10s; now() < deadline; unread.clear()) {
    if (wait_until_ready(STDIN_FILENO, POLLIN, 1s) && !read_some(STDIN_FILENO, unread, kMiB)) return;
  }
}

// Returns the request with which the connection is to be put to another use.
std::optional<Message> converse(Channel& channel, Message request, const fs::path& home, RunFolder& folder) {
  const auto* hello = std::get_if<Hello>(&request);
  if (hello == nullptr || !is_plain(hello->run_id, "")) throw Error("the agent was not greeted");
  Server server(channel, folder = {fs::absolute(home) / "runs" / hello->run_id});
  std::optional<Lanes> lanes;
  for (Inbox inbox(channel);;) {
    if (std::holds_alternative<Visit>(request) || std::holds_alternative<Tunnel>(request)) return request;
    if (const auto* widen = std::get_if<Widen>(&request)) {
      lanes.reset();
      if (!widen->name.empty()) lanes.emplace(channel, widen->name);
      if (lanes) channel.send(Done{});
    } else {
      server.handle(std::move(request));
    }
    std::optional<Message> next = inbox.next();
    if (!next) return std::nullopt;
    request = std::move(*next);
  }
}

}  // namespace

int serve(const fs::path& home) {
  Channel channel(Fd(STDIN_FILENO), Fd(STDOUT_FILENO));
  ::utimensat(AT_FDCWD, own_executable().c_str(), nullptr, 0);  // copies that nobody uses are removed
  std::jthread pulsing;
  try {
    Message first = channel.receive();
    if (const auto* join = std::get_if<Join>(&first)) {
      join_as_lane(*join);
      return 0;
    }
    pulsing = std::jthread(pulse, std::ref(channel));
    RunFolder folder;
    const std::optional<Message> last = converse(channel, std::move(first), home, folder);
    if (!last) return 0;
    const bool is_visit = std::holds_alternative<Visit>(*last);
    const Command to_node = is_visit ? slurm::command_to_serve_on_node(folder) : Command();
    pulsing = {};
    channel.send(Done{});
    if (!is_visit) {
      run_tunnel(channel.ends(), {});
      return 0;
    }
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::fcntl(stream, F_SETFL, 0);  // it expects them to block
    become(to_node);
  } catch (const LinkLost&) {
    return 0;
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    channel.send(Failure{error.what(), error.cure()});
    wait_for_client_to_leave();
  }
  return 1;
}

}  // namespace rrun::agent
