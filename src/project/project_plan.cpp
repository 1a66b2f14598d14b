#include "project/project_plan.hpp"

#include <fcntl.h>
#include <future>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "job/command.hpp"
#include "job/payload.hpp"
#include "project/code_digests.hpp"
#include "project/declaration.hpp"
#include "project/declaration_search.hpp"
#include "project/git_stand_in.hpp"
#include "sync/git_listing.hpp"
#include "sync/results.hpp"
#include "sync/snapshot.hpp"
#include "target/registry.hpp"
#include "text/text_file.hpp"
#include "transfer/source.hpp"

namespace rrun {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// With no dot for the top itself.
std::string path_in(const fs::path& root, const fs::path& path) {
  return path == root ? "" : path.lexically_relative(root).native();
}

// In the real folder, which is where `..` leads from.
fs::path real(const fs::path& file) { return fs::canonical(file.parent_path()) / file.filename(); }

Words tools_mentioned(const Job& job) {
  Words tools =
      those_of(Words{"uv", "pixi", "micromamba"}, [&](const std::string& tool) { return mentions(job, tool); });
  if (mentions(job, "uvx")) add_once(tools, std::string("uv"));
  return tools;
}

IsSent sent_by(const ProjectPlan& plan, const Job& job) {
  return [&plan, root = fs::canonical(root_of(plan.project, job))](const fs::path& path) {
    return is_within(path, root) && find_entry(plan.manifest(), path_in(root, path)) != nullptr;
  };
}

class Planner {
 public:
  Planner(const Job& job, const Home& home, const Words& also_not, const CancelCheck& cancel_check)
      : job_(job), source_(fs::canonical(job.source)), home_(home), also_not_(also_not), cancel_check_(cancel_check) {}

  ProjectPlan plan() {
    auto looking = std::async(std::launch::async, look_at_checkout, source_, cancel_check_);
    plan_.selection = select_files(job_, home_, also_not_, cancel_check_);
    const std::optional<Checkout> checkout = looking.get();
    if (job_.git && !checkout)
      throw Error(fmt::format("--git needs a commit, and {} is in no repository that has one", printable(job_.source)),
                  "Commit, or leave --git out.");
    if (job_.git) plan_.checkouts.push_back(*checkout);
    plan_dependencies();
    plan_image();
    widen();
    if (checkout) record(*checkout);
    if (!plan_.checkouts.empty() || has(plan_.project.tools, "uv")) plan_.project.tools.emplace_back("git");
    return std::move(plan_);
  }

 private:
  void plan_dependencies() {
    Words& tools = plan_.project.tools = tools_mentioned(job_);
    const bool installs_by_itself = has(tools, "uv") || has(tools, "pixi");
    Job in_real_folder = job_;
    in_real_folder.source = source_;
    const bool is_named = job_.installs_deps() && job_.deps != "auto";
    const fs::path file = is_named ? real(job_.deps) : find_declaration(in_real_folder);
    const std::string name = printable(file.lexically_relative(source_).native());
    if (file.empty()) {
      if (job_.installs_deps())
        plan_.warnings.emplace_back(
            "--deps auto finds no lock, pyproject.toml, environment.yml or requirements.txt, so nothing is installed");
    } else if (job_.installs_deps()) {
      const Declared declared = read_declaration(file, source_);
      take(declared, name);
      plan_.project.deps = declared.declaration;
      const std::string& kind = declared.declaration.kind;
      add_once(tools, std::string(kind == "pixi" ? "pixi" : kind == "conda" ? "micromamba" : "uv"));
      plan_.notes.push_back(fmt::format("Dependencies: {}{}", kind == "script" ? "the header of " : "", name));
    } else if (installs_by_itself) {
      try {
        if (file.filename() != "requirements.txt" && !file.filename().native().starts_with("environment."))
          take(read_declaration(file, source_), name);
      } catch (const Error&) {
        // The job's own tool says what is wrong with the file, if it reads it at all.
      }
    } else if (job_.deps.empty() && job_.setup.empty() && job_.image.empty() && job_.dockerfile.empty() &&
               tools.empty()) {
      plan_.notes.push_back(fmt::format("{} is not installed; --deps auto would do that", name));
    }
    // For a script of the project's that calls them.
    if (file.filename() == "uv.lock") add_once(tools, std::string("uv"));
    if (file.filename() == "pixi.lock") add_once(tools, std::string("pixi"));
  }

  // What --deps would refuse is only a warning for a job that installs by itself, in a way that rrun cannot see.
  void object(const Problem& problem) {
    if (job_.installs_deps()) throw_if_set(problem);
    plan_.warnings.push_back(fmt::format("{}\n{}", problem.message, problem.cure));
  }

  void take(const Declared& declared, const std::string& name) {
    if (!declared.why_not_linux.empty())
      object({fmt::format("{} {}", name, printable(declared.why_not_linux)),
              "The job runs on Linux, so resolve the dependencies again with Linux among the platforms."});
    if (!declared.absolute.empty() && !traits_of(job_).is_this_computer)
      object({fmt::format("{} needs {}, which is a path of this computer", name, printable(declared.absolute.front())),
              "Write it as a relative path, and it travels with the job."});
    if (!declared.why_only_cpu.empty()) {
      plan_.only_cpu = {
          fmt::format("{} {}, so the GPU would be paid for and not used", name, printable(declared.why_only_cpu)),
          "Take torch for Linux from the default index, or from a CUDA one. If the CPU build is meant, install it with "
          "--setup or `uv run`."};
    }
    for (const fs::path& path : declared.needed) {
      if (!job_.installs_deps() && is_within(path, source_)) continue;
      needed_.push_back(path);
      if (fs::is_symlink(path) && fs::read_symlink(path).is_relative() && fs::is_regular_file(path))
        needed_.push_back(fs::canonical(path));
    }
    for (const fs::path& package : declared.versioned) {
      auto checkout = look_at_checkout(package, cancel_check_);
      if (checkout && !has(plan_.checkouts, checkout->top, &Checkout::top))
        plan_.checkouts.push_back(std::move(*checkout));
    }
  }

  void plan_image() {
    if (job_.dockerfile.empty()) return;
    const fs::path file = real(job_.dockerfile);
    plan_.project.base_image = first_base_image(read_text_file(file));
    for (const fs::path& each : {file, fs::path(file.native() + ".dockerignore"), source_ / ".dockerignore"}) {
      if (path_exists(each)) needed_.push_back(each);
    }
  }

  // By the rules of the job's own folder, and without that one.
  Manifest select_around(const fs::path& folder) {
    std::error_code missing;
    if (folder == "/" || fs::equivalent(folder, home_folder(), missing))
      throw Error(fmt::format("the project depends on all of {}, which rrun does not send", printable(folder.native())),
                  "Give that package a folder of its own.");
    Job other{.source = folder, .results = job_.results, .inputs = job_.inputs, .env_file = job_.env_file};
    if (is_within(source_, folder)) other.excludes = {literal_rule(path_in(folder, source_))};
    return select_files(other, home_, also_not_, cancel_check_).manifest;
  }

  void add_needed(const fs::path& path, const fs::path& root, std::map<std::string, Entry>& entries) {
    const std::string place = path_in(root, path);
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) throw_errno("read", path.native());
    if (S_ISLNK(status.st_mode) && !is_within(path, source_)) {
      throw Error(fmt::format("the project needs {}, which is a link outside its folder", printable(path.native())),
                  "Name what the link points to instead.");
    }
    Entry top = entry_from_status(place, status);
    if (S_ISLNK(status.st_mode)) top.link_target = fs::read_symlink(path);
    if (!place.empty()) entries.emplace(place, top);
    for (Entry& entry : S_ISDIR(status.st_mode) ? select_around(path) : Manifest()) {
      entry.path = fs::path(place) / entry.path;
      entries.emplace(entry.path, entry);
    }
  }

  // The tree's top moves up until it holds all that is needed, so that relative paths mean the same on the machine.
  void widen() {
    const Manifest& own = plan_.selection.manifest;
    std::erase_if(needed_, [&](const fs::path& path) {
      if (!is_within(path, source_)) return false;
      for (std::string place = path_in(source_, path); !place.empty(); place = parent_of(place)) {
        const Entry* entry = find_entry(own, place);
        if (entry != nullptr) return place == path_in(source_, path) || !entry->is_folder();
      }
      return path == source_;
    });
    fs::path root = source_;
    for (const fs::path& path : needed_ + each_of(plan_.checkouts, &Checkout::top)) {
      while (!is_within(path, root)) root = root.parent_path();
    }
    Project& project = plan_.project;
    project.repositories =
        each_of(plan_.checkouts, [&](const Checkout& checkout) { return path_in(root, checkout.top); });
    if (!job_.dockerfile.empty()) project.dockerfile = path_in(root, real(job_.dockerfile));
    if (needed_.empty() && root == source_) return;
    project.root = root;
    project.subfolder = path_in(root, source_);
    add_around(root);
  }

  void add_around(const fs::path& root) {
    const std::string& subfolder = plan_.project.subfolder;
    std::map<std::string, Entry> entries;
    for (Entry entry : plan_.selection.manifest) {
      entry.path = fs::path(subfolder) / entry.path;
      entries.emplace(entry.path, entry);
    }
    Words names;
    std::ranges::sort(needed_);
    for (const fs::path& path : needed_) {
      if (entries.contains(path_in(root, path))) continue;
      names.push_back(path.lexically_relative(source_));
      add_needed(path, root, entries);
    }
    if (!names.empty()) plan_.notes.push_back("Also sent, as the job needs them: " + some_of(names));
    // Without these, what the job writes would be untracked there, and not here.
    for (fs::path above = source_; job_.git && above != plan_.checkouts.front().top;) {
      above = above.parent_path();
      if (fs::is_regular_file(fs::symlink_status(above / ".gitignore")))
        add_needed(above / ".gitignore", root, entries);
    }
    Words folders = each_of(entries, [](const auto& each) { return std::string(parent_of(each.first)); });
    for (const std::string& lowest : folders + Words{subfolder}) {
      for (std::string folder = lowest;
           !folder.empty() && entries.emplace(folder, Entry{folder, Entry::Kind::kFolder, 0755}).second;)
        folder = parent_of(folder);
    }
    plan_.widened = each_of(entries, [](const auto& each) { return each.second; });
  }

  void record(const Checkout& checkout) {
    const Words& untracked = plan_.selection.untracked;
    GitState& state = plan_.project.git.emplace(checkout.state);
    if (!untracked.empty()) state.dirty = true;
    if (state.dirty == true) plan_.diff = uncommitted_diff(checkout, untracked, sent_by(plan_, job_), cancel_check_);
  }

  const Job& job_;
  fs::path source_;
  const Home& home_;
  const Words& also_not_;
  const CancelCheck& cancel_check_;
  ProjectPlan plan_;
  std::vector<fs::path> needed_;
};

}  // namespace

std::string project_key(const Job& job) {
  Words scripts =
      those_of(job.command + split(job.script, ' '), [](const std::string& word) { return contains(word, ".py"); });
  const Words parts = {job.source,
                       job.env_file,
                       join(job.excludes, "\n"),
                       join(job.inputs, "\n"),
                       job.deps,
                       job.dockerfile,
                       join(tools_mentioned(job), " "),
                       scripts.empty() ? "" : scripts.front(),
                       job.git ? "git" : ""};
  return content_hash(join(parts, "\n\n"));
}

ProjectPlan plan_project(const Job& job, const Payload& payload, const Home& home, const Words& also_not,
                         const CancelCheck& cancel_check) {
  ProjectPlan plan = job.source.empty() ? ProjectPlan() : Planner(job, home, also_not, cancel_check).plan();
  if (job.source.empty()) plan.project.tools = tools_mentioned(job);
  constexpr std::size_t kShortestSecret = 6;
  for (const auto& [name, value] : payload.variables) {
    if (value.size() >= kShortestSecret && is_secret(job, name, value))
      plan.diff = replace_all(plan.diff, value, "****");
  }
  plan.diff = mask_secrets(plan.diff);
  return plan;
}

void capture_project(const Job& job, const ProjectPlan& plan, const fs::path& folder, const CancelCheck& cancel_check,
                     const fs::path& earlier) {
  Snapshot::capture(root_of(plan.project, job), plan.manifest(), folder, cancel_check, earlier);
  write_users_file(folder / kCapturedCode, digests_of_code(Snapshot(root_of(plan.project, job), folder)), O_TRUNC);
  if (!plan.diff.empty()) write_file_atomically(folder / kCapturedDiff, plan.diff);
  if (plan.checkouts.empty()) return;
  const TemporaryFolder made(folder / "making");
  for (std::size_t number = 0; number < plan.checkouts.size(); ++number)
    make_git_stand_in(plan.checkouts[number], sent_by(plan, job), made.path() / std::to_string(number), cancel_check);
  Snapshot::capture(made.path(), scan_tree(made.path(), [](const Entry&) { return true; }),
                    folder / kCapturedRepositories, cancel_check);
  if (!Snapshot::add_large_files(made.path(), folder / kCapturedRepositories, cancel_check).empty())
    throw Error("this computer has no room for the job's copy of the repository", "Free some space.");
}

std::string first_base_image(std::string_view dockerfile) {
  for (const std::string& line : split(dockerfile, '\n')) {
    const Words words =
        those_of(split(replace_all(line, "\t", " "), ' '), [](const std::string& word) { return !word.empty(); });
    if (words.size() < 2 || to_upper(words[0]) != "FROM") continue;
    return is_plain(words[1], "._-/:@") && !words[1].starts_with('-') && words[1] != "scratch" ? words[1] : "";
  }
  return {};
}

}  // namespace rrun
