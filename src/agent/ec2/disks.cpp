#include "agent/ec2/disks.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/process.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kDlamiMount = "/opt/dlami/nvme";  // where the GPU AMIs have joined the disks already
constexpr const char* kOwnMount = "/mnt/rrun";

// Only a disk of the instance store that has no file system, partition or holder.
constexpr const char* kMountInstanceStore = R"sh(
exec 9<"$2" && flock 9
mountpoint -q "$1" && exit
for disk in $(lsblk -dnpo NAME,MODEL | grep 'Amazon EC2 NVMe Instance Storage' | cut -d ' ' -f 1); do
  [ "$(lsblk -nrpo NAME,FSTYPE "$disk" | tr -d ' ')" = "$disk" ] || continue
  sudo -n sh -ec 'mkfs.ext4 -q -m 0 -E nodiscard "$1"; mkdir -p "$2"; mount "$1" "$2"; chmod 1777 "$2"' sh "$disk" "$1" && exit
done
exit 1)sh";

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

}  // namespace

fs::path data_folder(const RunFolder& folder, bool may_install) {
  fs::path data = folder.home();
  // Looking for a disk takes a moment, which a kept machine need spend only once.
  const fs::path found_none = folder.home() / "no-instance-store";
  if (may_install && ::access(kDlamiMount, W_OK) == 0) {
    data = fs::path(kDlamiMount) / "rrun";
  } else if (may_install && !path_exists(found_none)) {
    if (run_to_end({{"sh", "-c", kMountInstanceStore, "sh", kOwnMount, folder.home()}}, 5min).ok()) {
      data = fs::path(kOwnMount) / "rrun";
    } else {
      fs::create_directory(found_none);
    }
  }
  make_private_folder(data);
  return data;
}

void grow_file_system(const fs::path& folder) {
  const Finished grown = run_to_end({{"sudo", "-n", "sh", "-c", kGrowFileSystem, "sh", folder}}, 5min);
  if (!grown.ok()) {
    throw Error("the volume has grown, but its file system has not: " + last_lines(grown.errors, 3),
                "The machine needs sudo, growpart, and resize2fs or xfs_growfs.");
  }
}

}  // namespace rrun::agent
