#include "agent/serve/disk.hpp"

#include "base/process.hpp"

namespace rrun::agent {
namespace {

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

void grow_file_system(const fs::path& folder) {
  const Finished grown = run_to_end({{"sudo", "-n", "sh", "-c", kGrowFileSystem, "sh", folder}}, 5min);
  if (!grown.ok()) {
    throw Error("the volume has grown, but its file system has not: " + last_lines(grown.errors, 3),
                "The machine needs sudo, growpart, and resize2fs or xfs_growfs.");
  }
}

}  // namespace rrun::agent
