// How this computer reaches the instance.
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/user_data.hpp"
#include "transport/ssh.hpp"

namespace rrun::ec2 {
namespace {

std::string proxy_command(const InstancePlan& plan, const std::string& id) {
  Words words = plan.tunnel == "ssm"
                    ? Words{"aws", "ssm", "start-session", "--target", id} +
                          Words{"--document-name", "AWS-StartSSHSession", "--parameters", "portNumber=22"}
                    : Words{"aws", "ec2-instance-connect", "open-tunnel", "--instance-id", id};
  append(words, {"--region", plan.region});
  if (!plan.profile.empty()) append(words, {"--profile", plan.profile});
  return replace_all(shell_join(words), "%", "%%");
}

}  // namespace

// No SSH configuration applies: only the keys that were made for the instance.
std::unique_ptr<Transport> Ec2Machine::transport(Patience patience) const {
  SshSettings ssh{instance_.address.empty() ? "no-address.invalid" : instance_.address};
  ssh.options = {"User=" + plan_.ssh_user, fmt::format("IdentityFile={}", kClientKeyFile), "IdentitiesOnly=yes",
                 "IdentityAgent=none", fmt::format("UserKnownHostsFile={}", kKnownHostsFile),
                 fmt::format("HostKeyAlias={}", kHostAlias), "StrictHostKeyChecking=yes",
                 "GlobalKnownHostsFile=/dev/null", "HostKeyAlgorithms=ssh-ed25519", "UpdateHostKeys=no",
                 "CheckHostIP=no", "LogLevel=ERROR",
                 // ssh's own first choices are several times slower, and every AMI's sshd has these.
                 "Ciphers=^aes128-gcm@openssh.com", "KexAlgorithms=^curve25519-sha256"};
  ssh.folder = key_folder();
  ssh.connect_timeout = patience == Patience::kLong ? 10s : 2s;
  ssh.ignores_config = true;
  ssh.is_kept_open = !machine_.keep.reuse_key.empty();
  if (!plan_.tunnel.empty()) {
    ssh.host = instance_.id;
    ssh.options.push_back("ProxyCommand=" + proxy_command(plan_, instance_.id));
    ssh.connect_timeout = 30s;
  }
  return std::make_unique<SshTransport>(std::move(ssh), kDefaultRemoteDir);
}

std::string Ec2Machine::advice_if_silent() const {
  const char* causes = plan_.tunnel == "ssm" ? "the instance's role lacks AmazonSSMManagedInstanceCore; the AMI has no "
                                               "SSM agent; the subnet has no way to SSM"
                       : plan_.tunnel == "eice"
                           ? "the endpoint's security group does not let SSH out, or the instance's does not let it in"
                           : "your network blocks port 22; SSH leaves by another public address than the security "
                             "group admits (--ssh-cidr)";
  return fmt::format("Likely causes: {}; the AMI has another login name (--ssh-user) or no cloud-init.", causes);
}

void Ec2Machine::admit_this_computer() {
  open_firewall();
  if (has_foreign_keys() && instance_.is_running() && !path_exists(key_folder() / instance_.id)) add_own_key();
}

// Computers on one network share a rule. So a visitor takes none away, and does not count on its own staying.
void Ec2Machine::open_firewall() {
  if (!plan_.cidr_follows_caller || instance_.group.empty()) return;
  const bool is_visitor = current_run().sharing.standing == Standing::kVisitor;
  const std::string old_cidr = plan_.cidr;
  const std::string cidr = client().public_address() + "/32";
  if (cidr != old_cidr || is_visitor) aws::allow_ssh(client(), instance_.group, cidr);
  if (cidr == old_cidr) return;
  // First, so that it never names a rule that is gone.
  update([&](Ec2Record& machine) { machine.plan.cidr = cidr; });
  if (old_cidr.empty()) return;
  if (!is_visitor) aws::revoke_ssh(client(), instance_.group, old_cidr);
  context_.note(fmt::format("Your public address is new; SSH is now open to {}", cidr));
}

bool Ec2Machine::has_foreign_keys() const {
  return !instance_.host_key.empty() && instance_.host_key != own_host_key(key_folder());
}

// The host key stays if it is known, since the launcher has pinned it too.
InstanceKeys Ec2Machine::keys_for_restart() {
  if (!has_foreign_keys()) return ensure_keys(key_folder());
  InstanceKeys keys = ensure_keys_beside(key_folder(), instance_.host_key);
  write_file_atomically(key_folder() / instance_.id, "");
  return keys;
}

// A file with the instance's name says that this has been done.
void Ec2Machine::add_own_key() {
  const std::string key = ensure_keys_beside(key_folder(), instance_.host_key).client_public;
  aws::lend_access(client(), instance_.id, plan_.ssh_user, key);
  const std::string script = fmt::format(R"(printf '\n%s\n' {} >>"$HOME/.ssh/authorized_keys")", shell_quote(key));
  const Finished login =
      run_to_end(transport(Patience::kLong)->command("sh -c " + shell_quote(script)), 1min, context_.cancel_check);
  if (login.ok()) return write_file_atomically(key_folder() / instance_.id, "");
  throw Error(fmt::format("this computer cannot get into instance {}: {}", instance_.id, last_lines(login.errors, 2)),
              "If it has only just started, try again. If its AMI lacks ec2-instance-connect, or --ssh-cidr keeps this "
              "computer out, use the one that launched it, or fetch it once it has parked.");
}

}  // namespace rrun::ec2
