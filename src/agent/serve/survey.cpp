#include "agent/serve/survey.hpp"

#include <algorithm>
#include <span>

#include "accel/limits.hpp"
#include "accel/vendor.hpp"
#include "agent/container/docker.hpp"
#include "agent/os/login.hpp"
#include "agent/os/processes.hpp"
#include "agent/os/sockets.hpp"
#include "agent/serve/device_nodes.hpp"
#include "agent/state/device_claims.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

// Docker names a container's control group after its id.
std::string container_of(int pid) {
  constexpr std::size_t kIdLength = 64;
  constexpr std::string_view kHex = "0123456789abcdef";
  const std::string groups = read_if_any(fmt::format("/proc/{}/cgroup", pid), kMiB);
  for (auto at = groups.find_first_of(kHex); at != std::string::npos;) {
    const auto end = std::min(groups.find_first_not_of(kHex, at), groups.size());
    if (end - at == kIdLength) {
      const std::string id = groups.substr(at, 12);
      const Finished named = run_to_end({{"docker", "inspect", "--format={{.Name}}", id}}, 10s);
      return named.ok() && named.output.size() > 2 ? fmt::format("{} ({})", printable(trim(named.output).substr(1)), id)
                                                   : id;
    }
    at = groups.find_first_of(kHex, end);
  }
  return {};
}

void complete(Device& device, const Vendor& vendor) {
  if (device.users.empty() && !vendor.device_node.empty()) {
    for (const pid_t pid : processes_holding(fmt::format(fmt::runtime(vendor.device_node), device.index))) {
      device.users.push_back({pid});
      device.busy = true;
    }
  }
  for (DeviceUser& user : device.claimed_by.empty() ? std::span(device.users) : std::span<DeviceUser>()) {
    const std::string words = read_if_any(fmt::format("/proc/{}/cmdline", user.pid), 4 * kMiB);
    if (!words.empty()) user.command = join(split(words.substr(0, kKiB), '\0'), " ");
    user.container = container_of(user.pid);
  }
}

// A login can take a second, so there is one only if its files speak of such a variable.
Variables limits_of_login() {
  constexpr const char* kSearch =
      "cd && grep -qs _VISIBLE_ /etc/profile /etc/profile.d/* /etc/bash.bashrc /etc/bashrc "
      ".bash_profile .bash_login .profile .bashrc .zshrc";
  const auto login =
      run_to_end({{"sh", "-c", kSearch}}, 60s).ok() ? log_in(current_environment(), true, {}) : std::nullopt;
  return login ? limits_among(login->variables) : Variables();
}

Variables find_limits(const wire::Survey& request) {
  Variables limits = request.limits;
  if (request.asks_login) limits.merge(limits_of_login());
  limits.merge(limits_among(current_environment()));
  limits.insert(request.launch_limits.begin(), request.launch_limits.end());
  return limits;
}

Inventory take_inventory(const std::string& run_id, const wire::Survey& request, const Words& prefix) {
  Inventory inventory = survey_machine([&prefix](const Words& tool) { return run_to_end({prefix + tool}, 60s); });
  if (request.wants_runtimes) find_device_nodes(inventory);
  inventory = confined(inventory, inventory.devices.empty() ? Variables() : find_limits(request));
  auto claimed = inventory.devices.empty() ? std::map<int, Words>() : claims::of_others(run_id);
  for (Device& device : inventory.devices) {
    device.claimed_by = claimed[device.claim_number()];
    complete(device, vendor_by_id(inventory.vendor));
  }
  return inventory;
}

std::optional<Words> container_runtimes() {
  const auto docker = Docker::find();
  if (!docker) return std::nullopt;
  const Finished info =
      run_to_end({docker->command({"info", "--format={{range $name, $_ := .Runtimes}}{{$name}} {{end}}"})}, 60s);
  if (!info.ok()) return std::nullopt;
  Words runtimes = split(trim(info.output), ' ');
  // --gpus needs only the toolkit's hook.
  if (run_to_end({{"sh", "-c", "command -v nvidia-container-runtime-hook || command -v nvidia-cdi-hook"}}, 60s).ok())
    runtimes.emplace_back("nvidia");
  return runtimes;
}

}  // namespace

wire::Host survey_host(const std::string& run_id, const wire::Survey& request) {
  wire::Host host;
  host.inventory = take_inventory(run_id, request, {});
  // Status tools hide other users' processes, and a holder is most often root in a container.
  const auto has_hidden_holder = [](const Device& device) {
    return device.busy && device.users.empty() && device.claimed_by.empty();
  };
  if (std::ranges::any_of(host.inventory.devices, has_hidden_holder) &&
      run_to_end({{"sudo", "-n", "true"}}, 60s).ok()) {
    const Inventory seen_by_root =
        take_inventory(run_id, request, {"sudo", "-n", "env", "PATH=" + environment_value("PATH").value_or("")});
    if (!seen_by_root.devices.empty()) host.inventory = seen_by_root;
  }
  if (request.wants_runtimes) host.runtimes = container_runtimes();
  host.architecture = own_architecture();
  host.has_rdma = path_exists("/dev/infiniband");
  if (!request.wants_network) return host;
  // The interface that SSH came in by.
  const Words connection = split(environment_value("SSH_CONNECTION").value_or(""), ' ');
  std::tie(host.address, host.interface) = own_address(connection.size() > 2 ? connection[2] : "");
  host.free_ports = free_ports(wire::kPortsPerNode);
  return host;
}

}  // namespace rrun::agent
