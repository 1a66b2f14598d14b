#include "sync/git_listing.hpp"

#include <fnmatch.h>

#include <unistd.h>
#include <future>

#include "base/files.hpp"
#include "base/process.hpp"

namespace rrun {
namespace {

struct Rule {
  std::string negation;  // "!" or ""
  std::string pattern;   // without a leading slash
  bool anchored;
};

Rule parse_rule(std::string_view text) {
  const bool negated = text.starts_with('!');
  if (negated) text.remove_prefix(1);
  const bool anchored = contains(text.substr(0, text.size() - 1), "/");
  return {negated ? "!" : "", std::string(text.substr(text.starts_with('/') ? 1 : 0)), anchored};
}

// The nearest folder, from `folder` upwards, that has a .git with anything in it.
std::optional<fs::path> top_of_checkout(const fs::path& folder) {
  std::error_code unreadable;
  for (fs::path top = fs::weakly_canonical(folder, unreadable);; top = top.parent_path()) {
    if (path_exists(top / ".git") && !fs::is_empty(top / ".git", unreadable)) return top;
    if (top == top.parent_path()) return std::nullopt;
  }
}

class Git {
 public:
  Git(const fs::path& folder, CancelCheck cancel_check)
      : base_{{"git", "-c", "core.fsmonitor="}, folder, current_environment()}, cancel_check_(std::move(cancel_check)) {
    // Inside a git hook these would point every call at the hook's repository.
    for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"})
      base_.environment->erase(name);
    // The repository may be someone else's, so nothing that its configuration names may run. For a listing, that is
    // a file system monitor, and whatever fetches the missing objects of a partial clone.
    (*base_.environment)["GIT_NO_LAZY_FETCH"] = "1";
    (*base_.environment)["GIT_ALLOW_PROTOCOL"] = "";
    (*base_.environment)["LC_ALL"] = "C";  // its messages are read here
  }

  [[nodiscard]] Finished attempt(const Words& arguments) const {
    return run_to_end({base_.words + arguments, base_.folder, base_.environment}, 1h, cancel_check_);
  }

  std::string ask(const Words& arguments) const {  // NOLINT(modernize-use-nodiscard): also used for its effect
    Finished finished = attempt(arguments);
    // git only warns of an ignore file that it may not read, and lists what that was to keep here.
    if (!finished.ok() || contains_any(finished.errors, {".gitignore': Permission", "info/exclude': Permission"}))
      fail(finished);
    return std::move(finished.output);
  }

  [[nodiscard]] Words list(const Words& arguments, const Words& excludes) const {
    Words paths = split(ask(Words{"ls-files", "-z"} + arguments + excludes), '\0');
    for (std::string& path : paths) {
      if (path.ends_with('/')) path.pop_back();
    }
    return paths;
  }

  // The folder's path inside its repository. Nothing if it has none, or lies in a part that the repository ignores.
  std::optional<std::string> find_repository() {
    constexpr std::string_view kInside = "true\n";
    const std::string place = ask_for_place();
    if (!place.starts_with(kInside)) return std::nullopt;
    std::string path = place.substr(kInside.size(), place.size() - kInside.size() - 1);
    if (path.empty()) return path;
    const Finished ignored =
        attempt({"check-ignore", "--quiet", "../" + fs::path(path).parent_path().filename().native()});
    if (ignored.status > 1) fail(ignored);
    return ignored.ok() ? std::nullopt : std::optional(path);
  }

  // Makes the folder the work tree of an empty repository elsewhere, and leaves it untouched.
  void borrow_repository(const fs::path& empty_folder) {
    ask({"init", "--quiet", "--bare", "--template=", empty_folder});
    append(base_.words, {"--git-dir", empty_folder, "--work-tree", "."});
  }

 private:
  // Empty if there is no repository. git's own search refuses one of another owner, and passes over one that is
  // damaged or may not be read. One that is named to it, it reads, or says why not.
  std::string ask_for_place() {
    const Words question = {"rev-parse", "--is-inside-work-tree", "--show-prefix"};
    const Finished searched = attempt(question);
    if (searched.ok()) return searched.output;
    const bool found_none = contains(to_lower(searched.errors), "not a git repository (or any");
    const std::optional<fs::path> top = top_of_checkout(base_.folder);
    if (!top && found_none) return {};
    if (!top) fail(searched);
    Git named = *this;
    append(named.base_.words, {"--git-dir", *top / ".git", "--work-tree", *top});
    // As in a copy of a work tree. Its ignore files all count even so, which those of a folder above would not.
    const bool is_mere_remnant = fs::equivalent(*top, base_.folder) && ::access((*top / ".git").c_str(), R_OK) == 0 &&
                                 contains(named.attempt(question).errors, "not a git repository");
    if (is_mere_remnant) return {};
    std::string place = named.ask(question);
    if (found_none) return {};  // it is sound, and lies beyond a mount point or GIT_CEILING_DIRECTORIES
    base_ = named.base_;
    return place;
  }

  [[noreturn]] void fail(const Finished& git) const {
    throw Error(fmt::format("git cannot list {}: {}", printable(base_.folder.native()), last_lines(git.errors, 3)),
                git.status == 127
                    ? "Install git: it judges the ignore rules."
                    : "Check `git status` there. Mend a .git that is damaged or unreadable, or move it away.");
  }

  Command base_;
  CancelCheck cancel_check_;
};

}  // namespace

GitListing list_with_git(const fs::path& folder, const Words& rules, const CancelCheck& cancel_check) {
  Git git(folder, cancel_check);
  const std::optional<std::string> prefix = git.find_repository();
  std::optional<TemporaryFolder> repository;
  if (!prefix) git.borrow_repository(repository.emplace().path());

  Words excludes;  // git anchors these at the top of the repository
  for (const std::string& text : rules) {
    const Rule rule = parse_rule(text);
    excludes.push_back("--exclude=" +
                       (rule.anchored ? rule.negation + literal_rule(prefix.value_or("")) + rule.pattern : text));
  }
  GitListing listing;
  auto ignored = std::async(std::launch::async, [&] {
    return git.list({"--others", "--ignored", "--directory", "--exclude-standard"}, excludes);
  });
  for (auto& path : git.list({"--cached", "--others", "--exclude-standard"}, excludes))
    listing.kept.insert(std::move(path));
  for (auto& path : ignored.get()) listing.ignored.insert(std::move(path));
  if (prefix && !excludes.empty()) {
    for (const std::string& path : git.list({"--cached", "--ignored"}, excludes)) {
      listing.kept.erase(path);
      listing.ignored.insert(path);
    }
  }
  return listing;
}

Words rules_inside(const Words& rules, const std::string& path) {
  Words inside;
  for (const std::string& text : rules) {
    Rule rule = parse_rule(text);
    for (const std::string& name : split(path, '/')) {
      if (!rule.anchored || rule.pattern.starts_with("**")) break;
      const auto slash = rule.pattern.find('/');
      const bool leads_here =
          slash != std::string::npos && ::fnmatch(rule.pattern.substr(0, slash).c_str(), name.c_str(), 0) == 0;
      rule.pattern = leads_here ? rule.pattern.substr(slash + 1) : "";
    }
    if (!rule.pattern.empty()) inside.push_back(rule.anchored ? rule.negation + "/" + rule.pattern : text);
  }
  return inside;
}

std::string literal_rule(const std::string& path) {
  std::string rule = "/";
  for (const char c : path) rule.append(contains("*?[\\ ", {&c, 1}) ? "\\" : "").push_back(c);
  return rule;
}

}  // namespace rrun
