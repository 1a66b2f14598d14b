#include "target/host/host_doctor.hpp"

#include "base/hash.hpp"
#include "transport/agent_link.hpp"
#include "control/launch.hpp"

namespace rrun {

std::vector<Check> examine_host(const Job& job, const std::string& target, const Home& home,
                                const Checkpoint& checkpoint) try {
  AgentLink link(host_transport(parse_target(target), remote_dir_of(job, home)), checkpoint);
  const auto report = link.ask<wire::Report>(wire::Hello{random_id(10), wire::Terms()});
  link.ask<wire::Done>(wire::Remove{});
  const bool wants_container = !job.image.empty() && job.image != "none";
  const auto host = link.ask<wire::Host>(wire::Survey{.wants_runtimes = wants_container});
  std::vector<Check> checks = preflight(job, {}, host, report.disk_free, 0).checks;
  if (wants_container && !host.runtimes) {
    checks.push_back(
        {"docker", "Docker is missing or does not answer", false, "Install and start it, or use --image none."});
  }
  return checks;
} catch (const Error& error) {
  return {{"connection", error.what(), false,
           error.cure().empty() ? "Check that ssh reaches it without asking anything." : error.cure()}};
}

}  // namespace rrun
