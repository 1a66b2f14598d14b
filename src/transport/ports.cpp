#include "transport/ports.hpp"

#include "base/units.hpp"
#include "transport/agent_link.hpp"
#include "wire/tunnel.hpp"

namespace rrun {

void check_ports(const Words& ports, bool job_runs_here) {
  for (const std::string& pair : ports) {
    const Words ends = split(pair, ':');
    if (job_runs_here && ends[0] != ends[1]) {
      throw Error(fmt::format("the job runs on this computer, so its port {} is here already", ends[1]),
                  "Use that one.");
    }
    if (!job_runs_here && !is_port_free(std::stoi(ends[0]))) {
      throw Error(fmt::format("port {} is in use on this computer, or needs root", ends[0]),
                  fmt::format("Choose another for this side: {}:{}", find_free_port(), ends[1]));
    }
  }
}

std::string PortForwards::begin_tunnel(std::unique_ptr<Transport> transport) try {
  std::vector<wire::Entrance> entrances;
  for (const std::string& pair : ports_)
    entrances.push_back(wire::make_entrance(std::stoi(pair), std::stoi(pair.substr(pair.find(':') + 1))));
  tunnel_ = std::async(std::launch::async, [this, transport = std::move(transport), entrances = std::move(entrances)] {
    const CancelCheck cancel_check = [this] {
      if (is_ending_) throw Cancelled();
    };
    // Each try costs the scheduler a step.
    for (Backoff backoff(1s, 1min);; pause(backoff.next(), cancel_check)) {
      try {
        AgentLink link(*transport, cancel_check);
        link.ask<wire::Report>(wire::Hello{transport->run_that_carries_ports()});
        link.ask<wire::Done>(wire::Tunnel{});
        wire::run_tunnel(link.release()->ends(), entrances, cancel_check);
        backoff = Backoff(1s, 1min);
      } catch (const Error&) {
        // The supervisor has the same trouble, and tells of it.
      }
    }
  });
  return {};
} catch (const Error& error) {
  next_try_at_ = now() + 1s;
  return std::exchange(has_complained_, true) ? "" : error.what();
}

std::string PortForwards::poll(const std::function<std::unique_ptr<Transport>()>& transport) {
  if (ssh_) {
    std::string said;
    read_some(complaints_.get(), said, kMiB);  // it reports each connection that the job's side refuses
    if (!ssh_->wait_for(0s)) return {};
    ssh_.reset();
    next_try_at_ = now() + 1s;
    return contains(said, "cannot listen") && !std::exchange(has_complained_, true) ? last_lines(said, 3) : "";
  }
  if (ports_.empty() || now() < next_try_at_ || tunnel_.valid()) return {};
  std::unique_ptr<Transport> way = transport();
  if (!way->run_that_carries_ports().empty()) return begin_tunnel(std::move(way));
  const std::optional<Command> command = way->forward(ports_, "cat");
  if (!command) {
    ports_.clear();
    return {};
  }
  Pipe input = make_pipe();
  Pipe errors = make_pipe();
  ssh_.emplace(*command, ChildSetup{.input = input.read_end.get(), .errors = errors.write_end.get()});
  lifeline_ = std::move(input.write_end);
  complaints_ = std::move(errors.read_end);
  set_nonblocking(complaints_.get());
  return {};
}

}  // namespace rrun
