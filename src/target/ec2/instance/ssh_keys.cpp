#include "target/ec2/instance/ssh_keys.hpp"

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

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

}  // namespace

InstanceKeys ensure_keys(const fs::path& folder) {
  make_private_folder(folder);
  Fd lock;  // the nodes of a run share their keys
  while (!(lock = file_lock::try_acquire(folder / "lock"))) pause(20ms);
  if (!path_exists(folder / kKnownHostsFile)) {  // written last, so it stands for a whole set
    generate_key(folder, kClientKeyFile);
    generate_key(folder, kHostKeyFile);
    write_file_atomically(folder / kKnownHostsFile,
                          fmt::format("{} {}\n", kHostAlias, public_key(folder, kHostKeyFile)));
  }
  return {public_key(folder, kClientKeyFile), read_file(folder / kHostKeyFile, kMiB), public_key(folder, kHostKeyFile)};
}

}  // namespace rrun::ec2
