#include "project/code_digests.hpp"

#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostCodeFiles = 500;
constexpr std::size_t kDigestLength = 12;

bool is_code(const Entry& entry) {
  const std::string_view name = name_of(entry.path);
  return entry.is_file() && entry.size <= 256 * kKiB && !name.starts_with('.') &&
         is_one_of(name.substr(name.rfind('.') + 1),
                   {"py", "sh", "yaml", "yml", "toml", "json", "cfg", "ini", "gin",        "txt",
                    "c",  "cc", "cpp",  "h",   "cu",   "jl",   "R",   "rs",  "Dockerfile", "Makefile"});
}

}  // namespace

// "all" or "some", and then a digest and a path for each, with NUL between them all.
std::string digests_of_code(const Snapshot& snapshot) {
  const Manifest& manifest = snapshot.manifest();
  std::vector<std::pair<std::ptrdiff_t, std::size_t>> chosen;  // depth and index
  for (std::size_t index = 0; index < manifest.size(); ++index) {
    if (is_code(manifest[index])) chosen.emplace_back(std::ranges::count(manifest[index].path, '/'), index);
  }
  std::string text = chosen.size() <= kMostCodeFiles ? "all" : "some";
  std::ranges::sort(chosen);
  chosen.resize(std::min(chosen.size(), kMostCodeFiles));
  for (const auto& [depth, index] : chosen)
    text += '\0' + snapshot.digest_of(index).substr(0, kDigestLength) + manifest[index].path;
  return text;
}

CodeDigests read_code_digests(const fs::path& file) {
  const Words words = split(read_if_any(file, 4 * kMiB), '\0');
  CodeDigests digests{.is_complete = !words.empty() && words.front() == "all"};
  for (const std::string& word : words) {
    if (word.size() > kDigestLength) digests.by_path[word.substr(kDigestLength)] = word.substr(0, kDigestLength);
  }
  return digests;
}

}  // namespace rrun
