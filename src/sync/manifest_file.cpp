#include "sync/manifest_file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

// Seven bits to a byte, lowest first; the top bit says that more follow.
void put_number(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  bytes += static_cast<char>(number);
}

std::uint64_t take_number(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  throw Error("damaged data: a list of files is cut short");
}

std::string take_text(std::string_view& bytes) {
  const std::uint64_t size = take_number(bytes);
  if (size > bytes.size()) throw Error("damaged data: a list of files is cut short");
  return std::string(std::exchange(bytes, bytes.substr(size)).substr(0, size));
}

}  // namespace

std::string pack_manifest(std::span<const Entry> entries) {
  std::string bytes;
  for (const Entry& entry : entries) {
    for (const std::string* text : {&entry.path, &entry.link_target}) {
      put_number(bytes, text->size());
      bytes += *text;
    }
    for (const std::uint64_t number :
         {static_cast<std::uint64_t>(entry.kind), std::uint64_t{entry.mode}, entry.size,
          static_cast<std::uint64_t>(entry.modified_ns), static_cast<std::uint64_t>(entry.changed_ns)}) {
      put_number(bytes, number);
    }
  }
  return bytes;
}

void unpack_manifest(std::string_view bytes, Manifest& into) {
  while (!bytes.empty()) {
    Entry& entry = into.emplace_back();
    entry.path = take_text(bytes);
    entry.link_target = take_text(bytes);
    entry.kind = static_cast<Entry::Kind>(take_number(bytes));
    entry.mode = static_cast<std::uint32_t>(take_number(bytes));
    entry.size = take_number(bytes);
    entry.modified_ns = static_cast<std::int64_t>(take_number(bytes));
    entry.changed_ns = static_cast<std::int64_t>(take_number(bytes));
  }
}

void save_manifest(const fs::path& file, const Manifest& manifest) {
  write_file_atomically(file, pack_manifest(manifest));
}

Manifest load_manifest(const fs::path& file) {
  Manifest manifest;
  unpack_manifest(read_file(file, 4 * kGiB), manifest);
  return manifest;
}

Manifest load_manifest_if_any(const fs::path& file) { return path_exists(file) ? load_manifest(file) : Manifest(); }

}  // namespace rrun
