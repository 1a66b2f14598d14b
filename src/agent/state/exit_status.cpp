#include "agent/state/exit_status.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun::agent::exit_status {

// In place and of one width, so that a full disk does not matter.
void write(const RunFolder& folder, int exit_status) {
  write_all(open_file(folder.exit_status(), O_WRONLY | O_CREAT).get(), fmt::format("{:4}", exit_status),
            "the job's status");
}

int read(const RunFolder& folder) {
  return static_cast<int>(parse_number(trim(read_if_any(folder.exit_status(), kKiB))).value_or(kNotEntered));
}

}  // namespace rrun::agent::exit_status
