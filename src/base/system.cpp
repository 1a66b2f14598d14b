#include "base/system.hpp"

#include <fcntl.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#endif

#include <cerrno>
#include <csignal>

namespace rrun {

#ifdef __APPLE__

// Here fsync leaves the bytes in the drive's cache. A network file system has no drive to tell, and says so.
void flush_file(int fd, std::string_view name) {
  if (::fsync(fd) != 0 || (::fcntl(fd, F_FULLFSYNC) != 0 && errno == EIO)) throw_errno("write", name);
}

void flush_file_system(int fd) {
  errno = ::fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
  if (errno != 0) throw_errno("flush files to the disk");
}

// With -w it also ends if this process is killed.
std::optional<Process> stay_awake() {
  return Process({{"/usr/bin/caffeinate", "-i", "-w", std::to_string(::getpid())}}, {});
}

bool has_a_writer(const Fd& /*reader*/) { return false; }
bool clone_file(const Fd& /*original*/, const Fd& /*copy*/) { return false; }
void keep_freed_memory() {}
void begin_writeback(int /*fd*/) {}
void forget_pages(int /*fd*/, std::uint64_t /*offset*/, std::uint64_t /*length*/) {}
void widen_pipe(int /*fd*/) {}

#else

void flush_file(int fd, std::string_view name) {
  if (::fsync(fd) != 0) throw_errno("write", name);
}

void flush_file_system(int fd) {
  if (::syncfs(fd) != 0) throw_errno("flush files to the disk");
}

std::optional<Process> stay_awake() { return std::nullopt; }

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

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

void begin_writeback(int fd) { ::sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); }

void forget_pages(int fd, std::uint64_t offset, std::uint64_t length) {
  ::posix_fadvise(fd, static_cast<off_t>(offset), static_cast<off_t>(length), POSIX_FADV_DONTNEED);
}

void widen_pipe(int fd) { ::fcntl(fd, F_SETPIPE_SZ, 1 << 20); }

#endif

}  // namespace rrun
