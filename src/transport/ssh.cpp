#include "transport/ssh.hpp"

#include <algorithm>
#include <mutex>

#include "base/files.hpp"

namespace rrun {
namespace {

constexpr const char* kControlSocket = "connection";

// OpenSSH prefers ChaCha20, but processors do AES several times as fast. So the ciphers that the user's configuration
// allows, as `asking` prints them, are put in another order. None is added.
Words fastest_cipher_first(const Command& asking) {
  static std::mutex mutex;
  static std::map<Words, Words> known;
  const std::scoped_lock lock(mutex);
  const auto [option, is_new] = known.try_emplace(asking.words);
  for (const std::string& line : is_new ? split(run_to_end(asking, 5s).output, '\n') : Words()) {
    if (!line.starts_with("ciphers chacha20")) continue;
    Words ciphers = split(line.substr(line.find(' ') + 1), ',');
    std::stable_partition(ciphers.begin(), ciphers.end(),
                          [](const std::string& name) { return name == "aes256-gcm@openssh.com"; });
    option->second = {"-oCiphers=" + join(ciphers, ",")};
  }
  return option->second;
}

}  // namespace

Words SshTransport::words_for(const Words& options) const {
  Words words = settings_.ignores_config ? Words{"ssh", "-F", "/dev/null"} : Words{"ssh"};
  for (const std::string& option : options) words.push_back("-o" + option);
  return words;
}

// It may have taken a second factor, so nothing that can do without a login of its own then tries one.
bool SshTransport::is_users_connection_open() const {
  if (settings_.ignores_config) return false;
  return run_to_end({words_for(settings_.options) + Words{"-O", "check", "--", settings_.host}, settings_.folder}, 5s)
      .ok();
}

bool SshTransport::keeps_own_connection() const {
  return settings_.is_kept_open && (path_exists(settings_.folder / kControlSocket) || !is_users_connection_open());
}

// ssh takes the first value of each option, so `options` override the rest.
Command SshTransport::ssh(Words options, const std::string& line) const {
  append(options, settings_.options);
  // The supervisor has no terminal to ask on.
  append(options, {fmt::format("ConnectTimeout={:.0f}", settings_.connect_timeout.count()), "RequestTTY=no",
                   "BatchMode=yes", "ServerAliveInterval=5", "ServerAliveCountMax=4"});
  if (keeps_own_connection())
    append(options, {"ControlMaster=auto", fmt::format("ControlPath={}", kControlSocket), "ControlPersist=15m"});

  Words words = words_for(options);
  const bool is_open_already =
      settings_.is_kept_open && !has(options, "ControlPath=none") && path_exists(settings_.folder / kControlSocket);
  if (!settings_.ignores_config && !is_open_already)
    append(words, fastest_cipher_first({words + Words{"-G", "--", settings_.host}, settings_.folder}));
  append(words, {"--", settings_.host, line});
  return {words, settings_.folder};
}

Command SshTransport::command(const std::string& line) const { return ssh({}, line); }

// Where the user's configuration shares a connection, lanes are channels of that one.
LaneCommand SshTransport::lane_command(const std::string& line) const {
  if (!settings_.allows_lanes) return {};
  return [*this, line] { return ssh({keeps_own_connection() ? "ControlPath=none" : "ControlMaster=no"}, line); };
}

std::optional<Command> SshTransport::forward(const Words& ports, const std::string& line) const {
  // A shared connection would go on forwarding after this one has left.
  Words options = {"ControlPath=none", "ClearAllForwardings=no", "ExitOnForwardFailure=yes"};
  for (const std::string& pair : ports)
    options.push_back("LocalForward=127.0.0.1:" + replace_all(pair, ":", " localhost:"));
  return ssh(options, line);
}

// All agents of a host reach the same ports, so the name need not be that of a run.
std::string SshTransport::run_that_carries_ports() const { return is_users_connection_open() ? "ports" : ""; }

std::string SshTransport::ssh_config_entry(const std::string& name) const {
  if (!settings_.ignores_config) return {};
  std::string text = fmt::format("Host {}\n  HostName {}\n", name, settings_.host);
  for (const std::string& option : settings_.options) {
    const Assignment pair = split_assignment(option);
    std::string value = pair.value.value_or("");
    if (is_one_of(pair.name, {"IdentityFile", "UserKnownHostsFile"}))
      value =
          fmt::format("\"{}\"", replace_all(replace_all((settings_.folder / value).native(), "%", "%%"), "\"", "\\\""));
    text += fmt::format("  {} {}\n", pair.name, value);
  }
  return text;
}

void SshTransport::close_kept_connection() const {
  if (!settings_.is_kept_open || !path_exists(settings_.folder / kControlSocket)) return;
  run_to_end({{"ssh", "-F", "/dev/null", "-S", kControlSocket, "-O", "exit", "host"}, settings_.folder}, 5s);
}

}  // namespace rrun
