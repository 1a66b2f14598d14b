#include "base/tuning.hpp"

#include <fcntl.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace rrun {

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

void begin_writeback([[maybe_unused]] int fd) {
#ifdef __linux__
  ::sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

void widen_pipe([[maybe_unused]] int fd) {
#ifdef __linux__
  ::fcntl(fd, F_SETPIPE_SZ, 1 << 20);
#endif
}

}  // namespace rrun
