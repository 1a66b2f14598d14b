#include <fmt/core.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/carried.hpp"
#include "job/values.hpp"
#include "target/host/host_backend.hpp"
#include "transport/ssh.hpp"

namespace rrun {
namespace {

constexpr std::string_view kSshScheme = "ssh://";

// ssh would take a leading '-' for an option, and hands names to a shell in ProxyCommand.
bool is_safe_for_ssh(std::string_view name, std::string_view extra) {
  return is_plain(name, extra) && !name.starts_with('-');
}

bool is_port(std::string_view text) {
  const double number = is_plain(text, "") && !contains(to_lower(text), "e") ? parse_number(text).value_or(0) : 0;
  return number >= 1 && number <= 65535;
}

// A controller needs no key for the host that it is on. What it carries is not for the jobs there to see.
std::unique_ptr<Transport> to_own_host(const std::string& remote_dir) {
  Variables login = current_environment();
  std::erase_if(login, [](const auto& variable) { return variable.first.starts_with("RRUN_"); });
  return std::make_unique<LocalTransport>(remote_dir, std::move(login));
}

class SshBackend : public HostBackend {
 public:
  [[nodiscard]] const Traits& traits() const override {
    static constexpr Traits kTraits{.name = kOwnHosts, .spelling = "ssh://[USER@]HOST[:PORT]"};
    return kTraits;
  }

  [[nodiscard]] bool recognises(std::string_view target) const override { return target.starts_with(kSshScheme); }

  [[nodiscard]] std::string advice_for(std::string_view target) const override {
    if (target.starts_with("ssh:") || target.starts_with("ssh ")) target.remove_prefix(4);
    return is_safe_for_ssh(target, "._-@:,\\") ? fmt::format("If that is a host of yours, write ssh://{}", target) : "";
  }

  [[nodiscard]] std::string checked_target(const std::string& target) const override {
    Words hosts;
    for (const std::string& part : checked::list(target)) {
      const std::string host = fmt::format("{}{}", recognises(trim(part)) ? "" : kSshScheme, trim(part));
      parse_ssh_host(host);
      if (has(hosts, host)) throw Error(in_quotes(host) + " is named twice", "Name each host once.");
      hosts.push_back(host);
    }
    return join(hosts, ",");
  }

  [[nodiscard]] std::unique_ptr<Transport> reach(const std::string& host, const std::string& remote_dir,
                                                 const fs::path& socket_folder) const override {
    if (host == environment_value(carried::kHost)) return to_own_host(remote_dir);
    const SshHost named = parse_ssh_host(host.substr(0, host.find(',')));
    SshSettings ssh = settings_for(named);
    ssh.folder = socket_folder;
    ssh.is_kept_open = !socket_folder.empty();
    if (ssh.is_kept_open) make_private_folder(socket_folder);
    return std::make_unique<SshTransport>(std::move(ssh), remote_dir);
  }

 private:
  [[nodiscard]] std::string remote_dir_of(const Job& job, const Home& /*home*/) const override {
    return job.remote_dir.empty() ? kDefaultRemoteDir : job.remote_dir;
  }
};

}  // namespace

SshHost parse_ssh_host(std::string_view text) {
  const std::string_view scheme = text.substr(0, text.find("//") + 2);
  std::string_view rest = text.substr(scheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  SshHost target;
  bool valid = true;
  if (const auto at = rest.rfind('@'); at != std::string_view::npos) {
    target.user = rest.substr(0, at);
    valid = is_safe_for_ssh(target.user, "._-@\\") && !target.user.ends_with('\\');  // as in DOMAIN\user
    rest.remove_prefix(at + 1);
  }
  if (const auto colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    target.port = rest.substr(colon + 1);
    valid = valid && is_port(target.port);
    rest = rest.substr(0, colon);
  }
  const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
  target.host = bracketed ? rest.substr(1, rest.size() - 2) : rest;
  checked::require(valid && is_safe_for_ssh(target.host, bracketed ? ":." : "._-"), text, "an SSH host",
                   fmt::format("Write {}[USER@]HOST[:PORT].", scheme));
  return target;
}

SshSettings settings_for(const SshHost& named) {
  // What a configuration sets up for interactive logins would take the place of our command, or fail on a second one.
  SshSettings ssh{named.host, {"RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no"}};
  if (!named.port.empty()) ssh.options.push_back("Port=" + named.port);
  if (!named.user.empty()) ssh.options.push_back("User=" + named.user);
  return ssh;
}

std::unique_ptr<Backend> make_ssh_backend() { return std::make_unique<SshBackend>(); }

}  // namespace rrun
