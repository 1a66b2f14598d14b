#include "transfer/source.hpp"

#include "job/carried.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "sync/git_listing.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

bool says_what_to_install(const std::string& path) {
  const std::string name = to_lower(name_of(path));
  const bool is_list = contains_any(to_lower(path), {"requirements", "constraints"}) &&
                       (name.ends_with(".txt") || name.ends_with(".in"));
  return is_list || name.ends_with(".lock") || contains(name, "-lock.") || name.starts_with("pylock.") ||
         is_one_of(name, {"pyproject.toml", "setup.py", "setup.cfg", "pipfile", "environment.yml", "environment.yaml"});
}

}  // namespace

Selection select_files(const Job& job, const Home& home, Words also_not, const CancelCheck& cancel_check) {
  if (job.source.empty()) return {};
  const fs::path ignore_file = fs::path(job.source) / ".rrunignore";
  Words rules = path_exists(ignore_file) ? parse_ignore_rules(read_text_file(ignore_file)) : Words();
  for (const std::string& pattern : job.excludes)
    rules.push_back(pattern.starts_with("./") ? pattern.substr(1) : pattern);
  rules.emplace_back(kDefaultResultsFolder);
  rules.emplace_back(".rrun-*/");  // results that are still arriving, or were set aside
  // rrun's own state and the env file hold secrets, and results would grow with every run.
  append(also_not, {home.root, job.results, job.env_file});
  for (const std::string& own : also_not) {
    std::error_code nameless;  // a pipe, as /dev/fd/N
    const std::string inside =
        own.empty() ? "" : fs::weakly_canonical(own, nameless).lexically_relative(fs::canonical(job.source));
    if (is_safe_path(inside)) rules.push_back(literal_rule(inside));
  }
  for (const std::string& input : job.inputs) {
    if (const std::string place = place_in_source(job, parse_input(input)); !place.empty())
      rules.push_back(literal_rule(place));
  }
  return select_source(job.source, rules, cancel_check);
}

std::string requirements_key(const fs::path& source, const Manifest& manifest) {
  std::string key = source;
  for (const Entry& entry : manifest) {
    if (entry.is_folder() || !says_what_to_install(entry.path)) continue;
    key = content_hash(key.append(entry.path).append(read_if_any(source / entry.path, 64 * kMiB)));
  }
  return key;
}

bool is_quick_to_copy(const Input& input) try {
  if (!fs::is_directory(input.location))
    return fs::is_regular_file(input.location) && fs::file_size(input.location) <= kGiB;
  constexpr std::size_t kMostFiles = 10'000;
  std::size_t count = 0;
  const Manifest manifest =
      scan_tree(fs::canonical(input.location), [&](const Entry& /*entry*/) { return ++count <= kMostFiles; });
  return count <= kMostFiles && total_size(manifest) <= kGiB && links_leading_out(manifest).empty();
} catch (const std::exception&) {
  return false;  // a part of it may not be read
}

InputFiles list_input(const Input& input) {
  const std::string location =
      environment_value(Input{carried::input_name(input.location)}.variable()).value_or(input.location);
  std::error_code reported_by_stat;
  const fs::path path = fs::canonical(location, reported_by_stat);
  struct stat status {};
  if (::stat(location.c_str(), &status) != 0) throw_errno("read the input", input.location);
  if (S_ISREG(status.st_mode))
    return {path.parent_path(), {entry_from_status(path.filename(), status)}, path.filename()};
  std::size_t count = 0;
  Manifest manifest = scan_tree(path, [&](const Entry& entry) {
    if (entry.is_folder() && name_of(entry.path).starts_with(".rrun-")) return false;
    if (++count <= kMaxUploadEntries) return true;
    throw Error(fmt::format("the input {} holds more than the limit of {} files", input.name, kMaxUploadEntries),
                "Pack it into archives, or put it in S3.");
  });
  return {path, std::move(manifest)};
}

}  // namespace rrun
