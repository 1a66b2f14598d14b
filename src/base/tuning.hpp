#pragma once

namespace rrun {

// Hints to the system that make large transfers faster. Where one is unknown, it does nothing.

// Transfers free a few megabytes with each message, and getting them back from the kernel costs more than filling them.
void keep_freed_memory();

// Has the disk start on what was written, so that the flush at the end has little left to do.
void begin_writeback(int fd);

// Fewer switches between the two ends, if `fd` is a pipe.
void widen_pipe(int fd);

}  // namespace rrun
