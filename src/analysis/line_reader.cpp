#include "analysis/line_reader.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/units.hpp"

namespace rrun {

void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit) {
  const Fd file = try_open_file(path, O_RDONLY);
  std::string pending;
  bool is_skipping = false;
  while (file && read_some(file.get(), pending, kMiB)) {
    std::size_t start = 0;
    for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n', start)) {
      if (!std::exchange(is_skipping, false)) visit(std::string_view(pending).substr(start, end - start));
      start = end + 1;
    }
    is_skipping = is_skipping || pending.size() - start > kMiB;
    pending.erase(0, is_skipping ? pending.size() : start);
  }
  if (!pending.empty()) visit(pending);
}

std::string read_end_of(const fs::path& path, std::uint64_t most) {
  const Fd file = try_open_file(path, O_RDONLY);
  if (!file) return {};
  const std::uint64_t size = size_of(file.get());
  const std::uint64_t length = std::min(size, most);
  std::string end = read_at(file.get(), size - length, length);
  const auto newline = end.find('\n');
  if (length < size && newline != std::string::npos && newline + 1 < end.size()) end.erase(0, newline + 1);
  return end;
}

}  // namespace rrun
