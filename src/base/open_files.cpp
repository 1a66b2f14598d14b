#include "base/open_files.hpp"

#ifdef __linux__
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <cerrno>
#include <csignal>
#endif

namespace rrun {

#ifdef __linux__

// The kernel grants a read lease only on a file that nobody has open for writing. A network file system also refuses
// one for reasons of its own.
bool has_a_writer(const Fd& reader) {
  struct statfs system {};
  if (::fstatfs(reader.get(), &system) != 0) return false;
  const auto kind = static_cast<std::uint32_t>(system.f_type);
  if (kind == NFS_SUPER_MAGIC || kind == CIFS_SUPER_MAGIC || kind == SMB2_SUPER_MAGIC) return false;
  ::fcntl(reader.get(), F_SETSIG, SIGURG);  // a writer that comes meanwhile would end us with SIGIO
  if (::fcntl(reader.get(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(reader.get(), F_SETLEASE, F_UNLCK);
  return false;
}

bool clone_file(const Fd& original, const Fd& copy) { return ::ioctl(copy.get(), FICLONE, original.get()) == 0; }

#else

bool has_a_writer(const Fd& /*reader*/) { return false; }
bool clone_file(const Fd& /*original*/, const Fd& /*copy*/) { return false; }

#endif

}  // namespace rrun
