#include "provider/transport.hpp"

#include "provider/ssh_keys.hpp"

namespace rrun {
namespace {

// The supervisor has no terminal to ask on, and must notice a dead link by itself.
Words ssh_with(const Words& options) {
  Words words = {"ssh", "-T", "-oBatchMode=yes", "-oServerAliveInterval=5", "-oServerAliveCountMax=4"};
  for (const std::string& option : options) words.push_back("-o" + option);
  return words;
}

}  // namespace

Transport host_transport(const Target& target, const std::string& remote_dir) {
  if (target.kind == Target::Kind::kLocal) return {{{"/bin/sh"}}, remote_dir};
  // What a configuration sets up for interactive logins would take the place of our command, or fail on a second one.
  Words words =
      ssh_with({"ConnectTimeout=20", "RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no"});
  if (!target.port.empty()) append(words, {"-p", target.port});
  if (!target.user.empty()) append(words, {"-l", target.user});
  append(words, {"--", target.host, "sh"});
  return {{words}, remote_dir};
}

// Runs inside the key folder, because ssh gives spaces and % in a path a meaning.
Transport instance_transport(const fs::path& key_folder, const std::string& user, const std::string& address,
                             Seconds connect_timeout) {
  Words words =
      ssh_with({fmt::format("ConnectTimeout={:.0f}", connect_timeout.count()), "IdentitiesOnly=yes",
                "IdentityAgent=none", "StrictHostKeyChecking=yes", "GlobalKnownHostsFile=/dev/null",
                "HostKeyAlgorithms=ssh-ed25519", "UpdateHostKeys=no", "CheckHostIP=no", "LogLevel=ERROR",
                fmt::format("UserKnownHostsFile={}", kKnownHostsFile), fmt::format("HostKeyAlias={}", kHostAlias)});
  append(words, {"-F", "/dev/null", "-i", kClientKeyFile, "-l", user, "--", address, "sh"});
  return {{words, key_folder}, kDefaultRemoteDir};
}

}  // namespace rrun
