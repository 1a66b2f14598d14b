#include "transport/ports.hpp"

#include "base/loopback.hpp"
#include "base/units.hpp"

namespace rrun {

void check_ports(const Job& job) {
  for (const std::string& pair : job.ports) {
    const Words ends = split(pair, ':');
    if (job.on == "local" && ends[0] != ends[1]) {
      throw Error(fmt::format("the job runs on this computer, so its port {} is here already", ends[1]),
                  "Use that one.");
    }
    if (job.on != "local" && !is_port_free(std::stoi(ends[0]))) {
      throw Error(fmt::format("port {} is in use on this computer, or needs root", ends[0]),
                  fmt::format("Choose another for this side: {}:{}", free_loopback_port(), ends[1]));
    }
  }
}

std::string PortForwards::tend(const std::function<Transport()>& transport) {
  if (ssh_) {
    std::string said;
    read_some(complaints_.get(), said, kMiB);  // it reports each connection that the job's side refuses
    if (!ssh_->wait_for(0s)) return {};
    ssh_.reset();
    next_try_at_ = now() + 1s;
    return contains(said, "cannot listen") && !std::exchange(has_complained_, true) ? last_lines(said, 3) : "";
  }
  if (ports_.empty() || now() < next_try_at_) return {};
  const Transport way = transport();
  if (way.host.empty()) {
    ports_.clear();
    return {};
  }
  // A shared connection would go on forwarding after this one has left.
  Words options = {"ControlPath=none", "ClearAllForwardings=no", "ExitOnForwardFailure=yes"};
  for (const std::string& pair : ports_)
    options.push_back("LocalForward=127.0.0.1:" + replace_all(pair, ":", " localhost:"));
  Pipe input = make_pipe();
  Pipe errors = make_pipe();
  ssh_.emplace(way.command("cat", options),
               ChildSetup{.input = input.read_end.get(), .errors = errors.write_end.get()});
  lifeline_ = std::move(input.write_end);
  complaints_ = std::move(errors.read_end);
  set_nonblocking(complaints_.get());
  return {};
}

}  // namespace rrun
