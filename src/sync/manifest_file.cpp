#include "sync/manifest_file.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "sync/manifest_codec.hpp"

namespace rrun {

// Each entry is CBOR behind its length in decimal and a colon, so that memory does not grow with a parse tree.
void save_manifest(const fs::path& file, const Manifest& manifest) {
  std::string bytes;
  for (const Entry& entry : manifest) {
    const std::string record = to_cbor(entry);
    bytes += fmt::format("{}:{}", record.size(), record);
  }
  write_file_atomically(file, bytes);
}

Manifest load_manifest(const fs::path& file) {
  const std::string bytes = read_file(file, 4 * kGiB);
  Manifest manifest;
  for (std::string_view rest = bytes; !rest.empty();) {
    const auto colon = rest.find(':');
    const double length = parse_number(rest.substr(0, colon)).value_or(-1);
    if (length < 0 || length > static_cast<double>(rest.size()))
      throw Error(fmt::format("{} is damaged", file.native()));
    const std::string_view record = rest.substr(colon + 1, static_cast<std::size_t>(length));
    manifest.push_back(from_cbor<Entry>(record));
    rest.remove_prefix(colon + 1 + record.size());
  }
  return manifest;
}

}  // namespace rrun
