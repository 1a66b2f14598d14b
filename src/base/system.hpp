#pragma once

#include "base/process.hpp"

// What differs between Linux and macOS.
namespace rrun {

// Returns once all that was written to the file is on the medium. `name` is what an error calls it.
void flush_file(int fd, std::string_view name);
// The same for the whole file system that it is on.
void flush_file_system(int fd);

// While the result lives, this computer does not go to sleep for lack of a user.
[[nodiscard]] std::optional<Process> stay_awake();

// Whether any process, in any container, has open for writing the file that `reader` has open for reading. Only Linux
// can tell; elsewhere the answer is no.
bool has_a_writer(const Fd& reader);

// Makes `copy` share the blocks of `original` until either changes. False where that cannot be done.
bool clone_file(const Fd& original, const Fd& copy);

// The rest are hints that make large transfers faster. Where one is unknown, it does nothing.

// Transfers free a few megabytes with each message, and getting them back from the kernel costs more than filling them.
void keep_freed_memory();

// Has the disk start on what was written, so that the flush at the end has little left to do.
void begin_writeback(int fd);

// For a part of a file that is not read again, so that it does not push others out of memory.
void forget_pages(int fd, std::uint64_t offset, std::uint64_t length);

// Fewer switches between the two ends, if `fd` is a pipe.
void widen_pipe(int fd);

}  // namespace rrun
