#include "agent/state/exit_status.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun::agent::verdict {

// In place and of one width, so that a full disk does not matter.
void write(const RunFolder& folder, int verdict) {
  write_all(open_file(folder.verdict(), O_WRONLY | O_CREAT).get(), fmt::format("{:4}", verdict), "the job's status");
}

int read(const RunFolder& folder) {
  return static_cast<int>(parse_number(trim(try_read_file(folder.verdict(), kKiB).value_or(""))).value_or(kNotEntered));
}

}  // namespace rrun::agent::verdict
