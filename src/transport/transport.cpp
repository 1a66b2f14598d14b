#include "transport/transport.hpp"

#include "base/files.hpp"
#include "base/shell.hpp"
#include "target/ec2/instance/ssh_keys.hpp"

namespace rrun {
namespace {

constexpr const char* kControlSocket = "connection";

std::string proxy_command(const MachineRecord& machine) {
  const InstancePlan& plan = machine.plan;
  Words words = plan.tunnel == "ssm"
                    ? Words{"aws",
                            "ssm",
                            "start-session",
                            "--target",
                            machine.instance.id,
                            "--document-name",
                            "AWS-StartSSHSession",
                            "--parameters",
                            "portNumber=22"}
                    : Words{"aws", "ec2-instance-connect", "open-tunnel", "--instance-id", machine.instance.id};
  append(words, {"--region", plan.region});
  if (!plan.profile.empty()) append(words, {"--profile", plan.profile});
  return replace_all(shell_join(words), "%", "%%");
}

}  // namespace

Command Transport::command(const std::string& line, const Words& overrides) const {
  if (host.empty()) return {{"/bin/sh", "-c", "exec " + line}};
  Words all = overrides;  // ssh takes the first value of each
  append(all, options);
  // The supervisor has no terminal to ask on, and must notice a dead link by itself.
  append(all, {"RequestTTY=no", "BatchMode=yes", "ServerAliveInterval=5", "ServerAliveCountMax=4"});
  if (is_kept_open)
    append(all, {"ControlMaster=auto", fmt::format("ControlPath={}", kControlSocket), "ControlPersist=15m"});
  Words words = ignores_config ? Words{"ssh", "-F", "/dev/null"} : Words{"ssh"};
  for (const std::string& option : all) words.push_back("-o" + option);
  append(words, {"--", host, line});
  return {words, folder};
}

void Transport::close_kept_connection() const {
  if (!is_kept_open || !path_exists(folder / kControlSocket)) return;
  run_to_end({{"ssh", "-F", "/dev/null", "-S", kControlSocket, "-O", "exit", "host"}, folder}, 5s);
}

Transport host_transport(const Target& target, const std::string& remote_dir) {
  // What a configuration sets up for interactive logins would take the place of our command, or fail on a second one.
  Words options = {"ConnectTimeout=20", "RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no"};
  if (!target.port.empty()) options.push_back("Port=" + target.port);
  if (!target.user.empty()) options.push_back("User=" + target.user);
  return {.host = target.host, .options = options, .remote_dir = remote_dir};
}

Transport instance_transport(const fs::path& key_folder, const MachineRecord& machine, Seconds connect_timeout) {
  const bool is_tunnelled = !machine.plan.tunnel.empty();
  Words options = {"User=" + machine.plan.ssh_user,
                   fmt::format("ConnectTimeout={:.0f}", is_tunnelled ? 30 : connect_timeout.count()),
                   fmt::format("IdentityFile={}", kClientKeyFile), "IdentitiesOnly=yes", "IdentityAgent=none",
                   fmt::format("UserKnownHostsFile={}", kKnownHostsFile), fmt::format("HostKeyAlias={}", kHostAlias),
                   "StrictHostKeyChecking=yes", "GlobalKnownHostsFile=/dev/null", "HostKeyAlgorithms=ssh-ed25519",
                   "UpdateHostKeys=no", "CheckHostIP=no", "LogLevel=ERROR",
                   // ssh's own first choices are several times slower, and every AMI's sshd has these.
                   "Ciphers=^aes128-gcm@openssh.com", "KexAlgorithms=^curve25519-sha256"};
  if (is_tunnelled) options.push_back("ProxyCommand=" + proxy_command(machine));
  const std::string& address = machine.instance.address;
  return {is_tunnelled      ? machine.instance.id
          : address.empty() ? "no-address.invalid"
                            : address,
          options,
          key_folder,
          kDefaultRemoteDir,
          true,
          !machine.fit.empty()};
}

std::string ssh_config_entry(const std::string& name, const Transport& instance) {
  std::string text = fmt::format("Host {}\n  HostName {}\n", name, instance.host);
  for (const std::string& option : instance.options) {
    const Assignment pair = split_assignment(option);
    std::string value = pair.value.value_or("");
    if (is_one_of(pair.name, {"IdentityFile", "UserKnownHostsFile"})) {
      value =
          fmt::format("\"{}\"", replace_all(replace_all((instance.folder / value).native(), "%", "%%"), "\"", "\\\""));
    }
    if (pair.name != "ConnectTimeout") text += fmt::format("  {} {}\n", pair.name, value);
  }
  return text;
}

}  // namespace rrun
