#include "series/fingerprint.hpp"

#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "job/input.hpp"
#include "ledger/hashed_form.hpp"
#include "project/project_plan.hpp"
#include "sync/results.hpp"
#include "sync/snapshot.hpp"
#include "transfer/source.hpp"

namespace rrun {
namespace {

bool is_named_by(const Member& member, const std::string& pattern, const Entry& entry) {
  const std::string path = (fs::path(member.project.subfolder) / pattern).lexically_normal();
  return !entry.is_folder() && matches_output(path.ends_with('/') ? path.substr(0, path.size() - 1) : path, entry.path);
}

// Its Dockerfile, and the files that its command names.
Words files_named_by(const Member& stage, const Manifest& sent) {
  std::string command = join(stage.job.command, " ") + " " + stage.job.script;
  std::ranges::replace_if(
      command, [](char c) { return std::string_view("\t\n\"'=;&|<>()").find(c) != std::string::npos; }, ' ');
  Words paths = each_of(split(command, ' '), [&](const std::string& word) {
    return (fs::path(stage.project.subfolder) / word).lexically_normal().native();
  });
  paths.push_back(fs::path(stage.job.dockerfile).lexically_relative(root_of(stage.project, stage.job)));
  return those_of(paths, [&](const std::string& path) {
    const Entry* entry = find_entry(sent, path);
    return entry != nullptr && !entry->is_folder();
  });
}

// Its `sources`, the `named` files, and whatever links among them point at.
std::set<std::string> sources_of(const Member& stage, const Words& named, const Manifest& sent) {
  std::vector<const Entry*> unseen;
  for (const Entry& entry : sent) {
    if (has(named, entry.path) ||
        std::ranges::any_of(stage.job.sources, [&](auto& pattern) { return is_named_by(stage, pattern, entry); }))
      unseen.push_back(&entry);
  }
  std::set<std::string> paths;
  while (!unseen.empty()) {
    const Entry& entry = *unseen.back();
    unseen.pop_back();
    if (!paths.insert(entry.path).second || entry.link_target.empty()) continue;
    const std::string target = (fs::path(entry.path).parent_path() / entry.link_target / "").lexically_normal();
    for (const Entry& other : sent) {
      const std::string path = other.path + "/";
      // The way to the target may lead through another link.
      if (!other.is_folder() && (target == "." || path.starts_with(target) || target.starts_with(path)))
        unseen.push_back(&other);
    }
  }
  return paths;
}

// Reads each set of files once, since the trials of a stage mostly share theirs.
class FileHashes {
 public:
  FileHashes(fs::path snapshots, fs::path job_file) : folder_(std::move(snapshots)), job_file_(std::move(job_file)) {}

  // The job file is left out, or a change to one stage would be a change to all.
  const std::string& of_sources(const Member& member) {
    const Job& job = member.job;
    const Snapshot& sent =
        snapshots_.try_emplace(member.snapshot, root_of(member.project, job), folder_ / member.snapshot).first->second;
    const Words named = job.sources.empty() ? Words() : files_named_by(member, sent.manifest());
    std::string& hash = sources_[{member.snapshot, job.sources, named}];
    if (!hash.empty()) return hash;
    const std::string job_file = member.project.subfolder / job_file_.lexically_relative(job.source);
    const auto sources = job.sources.empty() ? std::set<std::string>() : sources_of(member, named, sent.manifest());
    return hash = sent.fingerprint([&](const Entry& entry) {
      return entry.path != job_file && (job.sources.empty() || sources.contains(entry.path));
    });
  }

  // Empty for one that the machine fetches.
  const std::string& of_input(const std::string& text) {
    std::string& hash = inputs_[text];
    if (const Input input = parse_input(text); hash.empty() && input.kind == Input::Kind::kLocal) {
      InputFiles files = list_input(input);
      hash = Snapshot(files.root, std::move(files.manifest)).fingerprint([](const Entry&) { return true; });
    }
    return hash;
  }

 private:
  fs::path folder_;
  fs::path job_file_;
  std::map<std::string, Snapshot> snapshots_;
  std::map<std::tuple<std::string, Words, Words>, std::string> sources_;
  Variables inputs_;
};

std::string fingerprint_of(const Member& member, FileHashes& hashes) {
  Job job = member.job;
  job.name = job.results = "";
  job.limits = {};
  job.keep = job.keep_on_failure = 0s;
  std::string all = hashed_form(job) + hashes.of_sources(member);
  if (!job.sources.empty()) all += member.setup_key + member.project.deps.value_or(Declaration()).key;
  for (const std::string& input : job.inputs) all += hashes.of_input(input);
  if (!job.env_file.empty())
    all += std::to_string(static_cast<std::int64_t>(fs::last_write_time(job.env_file).time_since_epoch().count()));
  return content_hash(all);
}

}  // namespace

void check_sources(const Member& stage, const Manifest& sent) {
  for (const std::string& pattern : stage.job.sources) {
    if (std::ranges::none_of(sent, [&](const Entry& entry) { return is_named_by(stage, pattern, entry); }))
      throw Error(
          fmt::format("stage {}: sources: {} matches no file that is sent", stage.stage_name(), in_quotes(pattern)),
          pattern.starts_with('!')
              ? "A pattern cannot leave files out. Name those that count."
              : "Check the path, which starts from the job's folder. `--dry-run` lists what is left out.");
  }
}

void set_fingerprints(std::span<Member> members, const fs::path& snapshots, const fs::path& job_file) {
  FileHashes hashes(snapshots, job_file);
  for (Member& member : members) member.fingerprint = fingerprint_of(member, hashes);
}

}  // namespace rrun
