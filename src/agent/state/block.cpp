#include "agent/state/block.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace rrun::agent::block {
namespace {

// The length of the record in four digits, the record, its checksum, and padding. Format 1 has no checksum.
constexpr std::size_t kBlockSize = 4096;
constexpr std::size_t kLengthWidth = 4;

}  // namespace

std::string read(const Fd& file) {
  for (int tries = 0; tries < 20; ++tries, pause(10ms)) {
    const std::string block = read_at(file.get(), 0, kBlockSize);
    const auto length = parse_number(block.substr(0, kLengthWidth));
    if (!length) return {};
    std::string record = block.substr(kLengthWidth, static_cast<std::size_t>(*length));
    const std::string_view checksum = trim(std::string_view(block).substr(kLengthWidth + record.size()));
    if (checksum.empty() || checksum == content_hash(record)) return record;
  }
  throw Error("damaged data: a record of the run does not fit its checksum");
}

void write(const Fd& file, const std::string& record, const fs::path& name) {
  std::string block = fmt::format("{:0{}}{}{}", record.size(), kLengthWidth, record, content_hash(record));
  if (block.size() > kBlockSize) throw Error("the run's state does not fit its file");
  block.resize(kBlockSize, ' ');
  write_all(file.get(), block, name.native());
}

std::string load(const fs::path& path) { return read(open_file(path, O_RDONLY)); }

void save(const fs::path& path, const std::string& record) {
  const Fd file = open_file(path, O_WRONLY | O_CREAT);
  write(file, record, path);
  flush_file(file.get(), path.native());
}

}  // namespace rrun::agent::block
