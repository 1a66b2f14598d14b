#include "target/ec2/instance/user_data.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "wire/names.hpp"

namespace rrun::ec2 {
namespace {

constexpr const char* kHostKeyFile = "host";

std::string public_key(const fs::path& folder, const std::string& name) {
  return std::string(trim(read_file(folder / (name + ".pub"), kMiB)));
}

void generate_key(const fs::path& folder, const std::string& name) {
  fs::remove(folder / name);
  const Finished made =
      run_to_end({{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "rrun", "-f", name}, folder}, 1min);
  if (!made.ok())
    throw Error("cannot make an SSH key: " + last_lines(made.errors, 2), "Check that OpenSSH is installed.");
}

// The nodes of a run share their keys.
Fd lock_keys(const fs::path& folder) {
  make_private_folder(folder);
  return file_lock::open_locked(folder / "lock", O_RDWR | O_CREAT, LOCK_EX);
}

void pin(const fs::path& folder, const std::string& host_public) {
  write_file_atomically(folder / kKnownHostsFile, fmt::format("{} {}\n", kHostAlias, host_public));
}

// It starts before cloud-init, so that it also works when cloud-init fails, and waits for a new grant
// until cloud-init has finished, or five minutes at most: the network alone can hold a boot up for two.
// Deleting the ballast lets cloud-init work on a disk that the job has filled.
// It powers off only on a clear reading of clock and deadline, and never by `shutdown`, which locks logins out.
constexpr const char* kGuard = R"sh(echo $$ >{pid}
[ -e /run/rrun-granted ] || rm -f /var/lib/rrun/ballast
waited=0
until [ -e /run/rrun-granted ] || [ -e /run/cloud-init/result.json ] || [ $((waited += 1)) -gt 300 ]; do sleep 1; done
off=0
while :; do
  read -r seen <{deadline} && case $seen in '' | *[!0-9]*) ;; *) off=$seen ;; esac
  [ "$(date +%s)" -ge "$off" ] && break
  sleep 1
done
date +%s 1<>{powered_off}
systemctl --no-block poweroff
timeout 5 sync &
sleep 8
systemctl poweroff --force --force
)sh";

constexpr const char* kGuardUnit = R"([Unit]
Description=Powers this instance off at the deadline that rrun keeps
DefaultDependencies=no
After=systemd-remount-fs.service
RequiresMountsFor=/var/lib/rrun
Before=cloud-init-local.service
StartLimitIntervalSec=0
[Service]
ExecStart=/bin/sh /var/lib/rrun/guard
Restart=always
RestartSec=1
OOMScoreAdjust=-1000
)";

// Runs at every boot. Files are written once or in place, so that a full disk cannot empty them.
constexpr const char* kArm = R"sh(mkdir -p /var/lib/rrun /etc/systemd/system/sysinit.target.wants
cd /var/lib/rrun
if [ "$(cat grant 2>/dev/null)" != {grant} ]; then
  off=$(($(date +%s) + {span}))
  [ "$off" -lt {not_after} ] || off={not_after}
  echo "$off" 1<>{deadline}
  echo {grant} 1<>grant
fi
if [ ! -L /etc/systemd/system/sysinit.target.wants/rrun-guard.service ]; then
  chmod 666 {deadline}
  echo 0000000000 >{powered_off}
  printf %s {guard} >guard
  printf %s {unit} >/etc/systemd/system/rrun-guard.service
  ln -s ../rrun-guard.service /etc/systemd/system/sysinit.target.wants/
  fallocate -l 32M ballast
  [ -d /etc/apt/apt.conf.d ] && echo 'APT::Periodic::Enable "0";' >/etc/apt/apt.conf.d/99rrun
  sync
fi
touch /run/rrun-granted
systemctl --no-block start rrun-guard.service
)sh";

// On the first boot the default user does not exist yet, and gets the key from cloud-init instead.
constexpr const char* kAuthorise = R"sh(if home=$(getent passwd {user} | cut -d: -f6 | grep .); then
  mkdir -p -m 700 "$home/.ssh"
  grep -qsF {key} "$home/.ssh/authorized_keys" || printf '\n%s\n' {key} >>"$home/.ssh/authorized_keys"
  chown -R {user} "$home/.ssh"
fi
)sh";

constexpr const char* kSetHostKey = R"sh(umask 077
printf %s {} >/etc/ssh/ssh_host_ed25519_key
echo {} >/etc/ssh/ssh_host_ed25519_key.pub
)sh";

std::string boot_script(const InstanceKeys& keys, const std::string& user, const BootAllowance& allowance) {
  using fmt::arg;
  constexpr double kLatest = 9'999'999'999;
  const std::string guard =
      fmt::format(fmt::runtime(kGuard), arg("pid", guard_files::kProcessId), arg("deadline", guard_files::kDeadline),
                  arg("powered_off", guard_files::kPoweredOff));
  return fmt::format(fmt::runtime(kArm), arg("grant", allowance.id),
                     arg("span", std::llround(std::ceil(allowance.span.count()))),
                     arg("not_after", std::llround(std::min(allowance.not_after.time_since_epoch().count(), kLatest))),
                     arg("deadline", guard_files::kDeadline), arg("powered_off", guard_files::kPoweredOff),
                     arg("guard", shell_quote(guard)), arg("unit", shell_quote(kGuardUnit))) +
         fmt::format(fmt::runtime(kAuthorise), arg("user", shell_quote(user)),
                     arg("key", shell_quote(keys.client_public)));
}

// JSON is YAML, and needs no care with quoting.
std::string cloud_config(const InstanceKeys& keys, const std::string& user, const std::string& script) {
  Json config = {{"bootcmd", Json::array({Json::array({"sh", "-c", script})})},
                 {"ssh_keys", {{"ed25519_private", keys.host_private}, {"ed25519_public", keys.host_public}}},
                 {"ssh_authorized_keys", Json::array({keys.client_public})},
                 {"disable_root", user != "root"}};
  if (keys.host_private.empty()) {
    config.erase("ssh_keys");
    config["ssh_deletekeys"] = false;  // as it would on finding the disk in another instance
  }
  return "#cloud-config\n" + to_json_text(config, 1) + "\n";
}

}  // namespace

InstanceKeys ensure_keys(const fs::path& folder) {
  const Fd lock = lock_keys(folder);
  if (own_host_key(folder).empty()) {
    if (!path_exists(folder / kKnownHostsFile)) generate_key(folder, kClientKeyFile);
    generate_key(folder, kHostKeyFile);
    pin(folder, public_key(folder, kHostKeyFile));
  }
  return {public_key(folder, kClientKeyFile), read_file(folder / kHostKeyFile, kMiB), public_key(folder, kHostKeyFile)};
}

InstanceKeys ensure_keys_beside(const fs::path& folder, const std::string& host_public) {
  const Fd lock = lock_keys(folder);
  if (!path_exists(folder / kKnownHostsFile)) generate_key(folder, kClientKeyFile);
  pin(folder, host_public);
  return {public_key(folder, kClientKeyFile), "", host_public};
}

// It is pinned last, so that stands for a whole set.
std::string own_host_key(const fs::path& folder) {
  std::string key(trim(read_if_any(folder / (std::string(kHostKeyFile) + ".pub"), kMiB)));
  return contains(read_if_any(folder / kKnownHostsFile, kMiB), key) ? key : "";
}

std::string first_user_data(const InstanceKeys& keys, const std::string& user, const BootAllowance& allowance) {
  return cloud_config(keys, user, boot_script(keys, user, allowance));
}

std::string restart_user_data(const InstanceKeys& keys, const std::string& user, const BootAllowance& allowance) {
  const std::string set_host_key =
      fmt::format(kSetHostKey, shell_quote(keys.host_private), shell_quote(keys.host_public));
  return cloud_config(keys, user, boot_script(keys, user, allowance) + (keys.host_private.empty() ? "" : set_host_key));
}

}  // namespace rrun::ec2
