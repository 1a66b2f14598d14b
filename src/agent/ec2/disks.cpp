#include "agent/ec2/disks.hpp"

#include <unistd.h>

#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kDlamiMount = "/opt/dlami/nvme";  // where the GPU AMIs have joined the disks already
constexpr const char* kOwnMount = "/mnt/rrun";

bool is_mount_point(const char* path) {
  return contains(read_if_any("/proc/self/mounts", 16 * kMiB), fmt::format(" {} ", path));
}

// Only a disk of the instance store that has no file system, partition or holder. An AMI with a service for that
// formats all of them, often after sshd is up, so there this only waits.
constexpr const char* kMountInstanceStore = R"sh(
exec 9<"$2" && flock 9
mountpoint -q "$1" && exit
if [ -e /etc/systemd/system/dlami-nvme.service ] || [ -e /lib/systemd/system/dlami-nvme.service ]; then
  while systemctl list-jobs --no-legend | grep -q dlami-nvme; do sleep 0.2; done
  exit 1
fi
for disk in $(lsblk -dnpo NAME,MODEL | grep 'Amazon EC2 NVMe Instance Storage' | cut -d ' ' -f 1); do
  [ "$(lsblk -nrpo NAME,FSTYPE "$disk" | tr -d ' ')" = "$disk" ] || continue
  sudo -n sh -ec 'mkfs.ext4 -q -m 0 -E nodiscard "$1"; mkdir -p "$2"; mount "$1" "$2"; chmod 1777 "$2"' sh "$disk" "$1" && exit
done
exit 1)sh";

// By mounts and not by settings, so that after a stop, which erases the store, Docker is as the AMI had it. Newer
// releases keep images in containerd's folder. Those that an AMI has brought along must not be hidden.
constexpr const char* kMoveImages = R"sh(
exec 9<"$(dirname "$1")" && flock 9
[ ! -e "$1" ] && [ -z "$(docker image ls --quiet)" ] && mkdir "$1" || exit 0
systemctl stop docker.socket docker containerd
for engine in docker containerd; do
  mkdir -p "$1/$engine" "/var/lib/$engine" && mount --bind "$1/$engine" "/var/lib/$engine"
done
systemctl start docker && exit
systemctl stop docker.socket docker containerd
umount /var/lib/docker /var/lib/containerd
systemctl reset-failed docker; systemctl start docker)sh";

// growpart fails when there is nothing to grow yet, and wants scratch space, which a full disk lacks.
constexpr const char* kGrowFileSystem = R"sh(
set -e
set -- $(findmnt -no SOURCE,FSTYPE,TARGET -T "$1")
device=${1%%[[]*}
block=/sys/class/block/$(basename "$(readlink -f "$device")")
if [ -e "$block/partition" ]; then
  TMPDIR=/run growpart "/dev/$(basename "$(dirname "$(readlink -f "$block")")")" "$(cat "$block/partition")" || [ $? = 1 ]
fi
case $2 in xfs) xfs_growfs "$3" ;; *) resize2fs "$device" ;; esac)sh";

// Or the home folder, if there is none.
fs::path find_instance_store(const RunFolder& folder) {
  // Looking takes a moment, which a kept machine need spend only once. Another boot may be as another type.
  const fs::path found_none = folder.home() / "store-sought-at-boot";
  const std::string boot = read_if_any("/proc/sys/kernel/random/boot_id", kKiB);
  const auto has_dlami_mount = [] { return ::access(kDlamiMount, W_OK) == 0 && is_mount_point(kDlamiMount); };
  if (!has_dlami_mount() && try_read_file(found_none, kKiB) != boot) {
    if (run_to_end({{"sh", "-c", kMountInstanceStore, "sh", kOwnMount, folder.home()}}, 5min).ok())
      return fs::path(kOwnMount) / "rrun";
    if (!has_dlami_mount()) write_in_place(found_none, boot);
  }
  return has_dlami_mount() ? fs::path(kDlamiMount) / "rrun" : folder.home();
}

}  // namespace

fs::path data_folder(const RunFolder& folder, bool may_install) {
  fs::path data = may_install ? find_instance_store(folder) : folder.home();
  // A dev machine's container has the folder of its first start mounted, whatever disks the machine has today.
  const fs::path before = fs::path(RunStateFile(folder).read().scratch).parent_path().parent_path();
  if (may_install && !before.empty() && before != data) {
    data = before;
    if (::access(data.c_str(), W_OK) != 0)
      run_to_end({{"sudo", "-n", "install", "-d", "-o", std::to_string(::geteuid()), data}}, 1min);
  }
  make_private_folder(data);
  return data;
}

void keep_images_on_instance_store(const RunFolder& folder, const CancelCheck& cancel_check) {
  const fs::path data = data_folder(folder, true);
  if (data == folder.home() || fs::space(data).capacity < fs::space(folder.home()).available) return;
  run_to_end({{"sudo", "-n", "sh", "-c", kMoveImages, "sh", data.parent_path() / "rrun-images"}}, 10min, cancel_check);
}

void grow_file_system(const fs::path& folder) {
  const Finished grown = run_to_end({{"sudo", "-n", "sh", "-c", kGrowFileSystem, "sh", folder}}, 5min);
  if (!grown.ok()) {
    throw Error("the volume has grown, but its file system has not: " + last_lines(grown.errors, 3),
                "The machine needs sudo, growpart, and resize2fs or xfs_growfs.");
  }
}

}  // namespace rrun::agent
