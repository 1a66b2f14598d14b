#include "sync/selection.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "sync/git_listing.hpp"

namespace rrun {
namespace {

// git lists only files. Walking beside its lists adds modes, sizes and empty folders.
class Selector {
 public:
  Selector(fs::path root, Words rules, CancelCheck cancel_check)
      : root_(std::move(root)), rules_(std::move(rules)), cancel_check_(std::move(cancel_check)) {}

  Selection select() {
    ask_git("");
    selection_.manifest = scan_tree(
        root_, [this](const Entry& entry) { return judge(entry); }, &selection_.files_left_out);
    for (Words* paths : {&selection_.folders_left_out, &selection_.files_left_out}) {
      std::ranges::sort(*paths, {}, [](const std::string& path) {
        return std::pair(std::ranges::count(path, '/'), std::string_view(path));
      });
    }
    selection_.left_out = those_of(selection_.folders_left_out,
                                   [](const std::string& path) { return parent_of(path).empty() && path != ".git"; });
    return std::move(selection_);
  }

 private:
  void ask_git(const std::string& folder) {
    GitListing listing = list_with_git(root_ / folder, rules_inside(rules_, folder), cancel_check_);
    if (folder.empty()) selection_.untracked = listing.untracked;
    const std::string prefix = folder.empty() ? "" : folder + "/";
    for (const std::string& path : listing.ignored) ignored_.insert(prefix + path);
    while (!listing.kept.empty()) {
      auto node = listing.kept.extract(listing.kept.begin());
      node.value().insert(0, prefix);
      const std::string& kept = *kept_.insert(std::move(node)).position;
      for (auto parent = parent_of(kept); !parent.empty() && leading_to_kept_.emplace(parent).second;)
        parent = parent_of(parent);
    }
    if (kept_.size() > kMaxUploadEntries) refuse(fmt::format("{} files", kMaxUploadEntries));
  }

  bool judge(const Entry& entry) {
    const bool is_wanted = wants(entry);
    if (!is_wanted) (entry.is_folder() ? selection_.folders_left_out : selection_.files_left_out).push_back(entry.path);

    return is_wanted;
  }

  bool wants(const Entry& entry) {
    if (name_of(entry.path) == ".git") return false;
    if (entry.is_folder()) return wants_folder(entry.path);
    if (!kept_.contains(entry.path)) return false;
    bytes_ += entry.size;
    if (bytes_ > kMaxUploadBytes) refuse(format_size(kMaxUploadBytes));
    return true;
  }

  bool wants_folder(const std::string& path) {
    if (cancel_check_) cancel_check_();
    if (kept_.contains(path) && path_exists(root_ / path / ".git")) {
      ask_git(path);
      return true;
    }
    return leading_to_kept_.contains(path) || (!ignored_.contains(path) && holds_no_ignored(path));
  }

  // A folder whose files are all excluded is left out with them; one that has no files at all is sent.
  [[nodiscard]] bool holds_no_ignored(const std::string& folder) const {
    const auto next = ignored_.lower_bound(folder + "/");
    return next == ignored_.end() || !next->starts_with(folder + "/");
  }

  [[noreturn]] void refuse(std::string_view limit) const {
    throw Error(fmt::format("{} holds more than the upload limit of {}", printable(root_.native()), limit),
                "List data folders in .rrunignore or --exclude, and let the job fetch them.");
  }

  fs::path root_;
  Words rules_;
  CancelCheck cancel_check_;
  std::unordered_set<std::string> kept_;
  std::unordered_set<std::string> leading_to_kept_;
  std::set<std::string> ignored_;
  std::uint64_t bytes_ = 0;
  Selection selection_;
};

}  // namespace

Selection select_source(const fs::path& root, const Words& rules, const CancelCheck& cancel_check) {
  constexpr std::size_t kMostRules = 50'000;  // each is an argument of git
  if (rules.size() > kMostRules) {
    throw Error(fmt::format(".rrunignore and --exclude have more than the limit of {} patterns", kMostRules),
                "Name folders or use *, or move the patterns to a .gitignore.");
  }
  return Selector(root, rules, cancel_check).select();
}

Words parse_ignore_rules(std::string_view text) {
  Words rules;
  for (std::string line : split(text, '\n')) {
    while ((line.ends_with(' ') || line.ends_with('\t')) && !line.ends_with("\\ ")) line.pop_back();
    if (!line.empty() && !line.starts_with('#')) rules.push_back(line);
  }
  return rules;
}

}  // namespace rrun
