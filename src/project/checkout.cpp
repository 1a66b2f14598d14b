#include "project/checkout.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "sync/git.hpp"
#include "sync/manifest.hpp"
#include "text/encodings.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostFilesInDiff = 500;
constexpr std::uint64_t kLargestDiff = kMiB;

std::string not_shown(std::string_view path) { return fmt::format("# changed, and not shown: {}\n", printable(path)); }

// One record of `git status --porcelain=v2`.
void add_status(Checkout& checkout, const std::string& record) {
  const Words fields = split(record, ' ');
  const auto from_field = [&](std::ptrdiff_t first) {
    return record.substr(join({fields.begin(), fields.begin() + first}, " ").size() + 1);
  };
  if (record.starts_with("# branch.oid ") && fields.back() != "(initial)") checkout.state.commit = fields.back();
  if (record.starts_with("# branch.head ") && fields.back() != "(detached)") checkout.state.branch = fields.back();
  if (record.starts_with("u ") && fields.size() > 10)
    checkout.changes.push_back({from_field(10), {fields[7], fields[8], fields[9]}});
  if (record.starts_with("1 ") && fields.size() > 8) {
    const bool is_submodule = fields[2].starts_with('S');
    checkout.changes.push_back(
        {from_field(8), is_submodule ? Words() : Words{fields[6], fields[7]}, contains(fields[1], "D")});
  }
}

// Leaves out whole files, so that the rest still applies: those that are no text, and those for which there is no room.
std::string showable_part(std::string_view patch, Words& remarks) {
  constexpr std::string_view kHead = "\ndiff --git ";
  std::string shown;
  while (!patch.empty()) {
    const std::string_view file = patch.substr(0, std::min(patch.find(kHead), patch.size() - 1) + 1);
    patch.remove_prefix(file.size());
    if (shown.size() + file.size() <= kLargestDiff && is_utf8(file) && !contains(file, "\nBinary files ")) {
      shown += file;
    } else {
      const std::string_view head = file.substr(0, file.find('\n'));
      const std::string_view twice = head.substr(kHead.size() - 1);  // a/PATH b/PATH
      remarks.push_back(not_shown(twice.substr(twice.find('/') + 1, twice.size() / 2 - twice.find('/') - 1)));
    }
  }
  return shown;
}

}  // namespace

std::optional<Checkout> look_at_checkout(const fs::path& folder, const CancelCheck& cancel_check) {
  Git git(folder, cancel_check);
  const std::optional<std::string> prefix = git.find_repository();
  if (!prefix) return std::nullopt;
  Checkout checkout{fs::canonical(folder)};
  for (auto depth = std::ranges::count(*prefix, '/'); depth > 0; --depth) checkout.top = checkout.top.parent_path();
  if (git.is_foreign()) {
    checkout.state.commit = trim(git.attempt({"rev-parse", "--verify", "--quiet", "HEAD"}).output);
    checkout.state.branch = trim(git.attempt({"symbolic-ref", "--short", "--quiet", "HEAD"}).output);
  } else {
    const Finished status = git.attempt(
        {"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=no"});
    for (const std::string& record : status.ok() ? split(status.output, '\0') : Words()) add_status(checkout, record);
    checkout.state.dirty = !checkout.changes.empty();
  }
  return checkout.state.commit.empty() ? std::nullopt : std::optional(std::move(checkout));
}

Words files_as_in_commit(const fs::path& folder, const std::string& commit) {
  Git git(folder, {});
  if (!git.find_repository() || git.is_foreign()) return {};
  const Finished changed = git.attempt({"diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--"});
  if (!changed.ok()) return {};
  Words differing = split(changed.output, '\0');
  std::ranges::sort(differing);
  return those_of(split(git.attempt({"ls-tree", "-r", "--name-only", "-z", commit}).output, '\0'),
                  [&](const std::string& path) { return !std::ranges::binary_search(differing, path); });
}

bool may_hold_secrets(std::string_view path) {
  const std::string name = to_lower(name_of(path));
  return name.starts_with(".env") || name.ends_with(".env") || name.ends_with(".pem") || name.ends_with(".key") ||
         contains_any(name, {"secret", "credential", "netrc", "pypirc"});
}

bool may_show(const Checkout& checkout, const Checkout::Change& change, const IsSent& is_sent) {
  return !may_hold_secrets(change.path) && (change.is_deleted || is_sent(checkout.top / change.path));
}

std::string uncommitted_diff(const Checkout& checkout, const Words& untracked, const IsSent& is_sent,
                             const CancelCheck& cancel_check) {
  Words remarks;
  Words paths;
  for (const Checkout::Change& change : checkout.changes) {
    if (may_show(checkout, change, is_sent) && paths.size() < kMostFilesInDiff &&
        size_or_zero(checkout.top / change.path) <= kLargestDiff) {
      paths.push_back(":(top,literal)" + change.path);
    } else {
      remarks.push_back(not_shown(change.path));
    }
  }
  const Words words = {
      "-c", "core.bigFileThreshold=1m", "diff-index", "--patch", "--no-ext-diff", "--no-textconv", "HEAD", "--"};
  const std::string diff =
      paths.empty() ? "" : showable_part(Git(checkout.top, cancel_check).attempt(words + paths).output, remarks);
  for (const std::string& path : untracked) remarks.push_back(fmt::format("# not in git: {}\n", printable(path)));
  if (const std::size_t all = remarks.size(); all > kMostFilesInDiff) {
    remarks.resize(kMostFilesInDiff);
    remarks.push_back(fmt::format("# and {} more\n", all - kMostFilesInDiff));
  }
  return join(remarks, "") + diff;
}

}  // namespace rrun
