#include "cli/report/differences.hpp"

#include <set>
#include "base/files.hpp"
#include "cli/views/what_ran.hpp"
#include "job/command.hpp"
#include "job/payload.hpp"
#include "project/checkout.hpp"
#include "project/code_digests.hpp"
#include "project/project_files.hpp"
#include "sync/git.hpp"

namespace rrun::cli {
namespace {

// A run that lacks the name has null.
OrderedJson rows_that_differ(const std::vector<Variables>& runs) {
  std::set<std::string> names;
  for (const Variables& run : runs) {
    for (const auto& each : run) names.insert(each.first);
  }
  OrderedJson rows = OrderedJson::array();
  for (const std::string& name : names) {
    const auto values = each_of(
        runs, [&](const Variables& run) { return run.contains(name) ? OrderedJson(run.at(name)) : OrderedJson(); });
    if (std::ranges::count(values, values.front()) < std::ssize(values))
      rows.push_back({{"name", name}, {"values", values}});
  }
  return rows;
}

// --NAME VALUE, --NAME=VALUE and NAME=VALUE become parameters. The other words stay, as the command.
Variables parameters_in(const Words& words) {
  Variables found;
  Words rest;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool is_flag = word->starts_with("--") && word->size() > 2;
    Assignment pair = split_assignment(word->substr(is_flag ? 2 : 0));
    if (!is_plain(pair.name, "._-+/") || (!is_flag && !pair.value)) {
      rest.push_back(*word);
      continue;
    }
    if (!pair.value && word + 1 != words.end() && !word[1].starts_with("--")) pair.value = *++word;
    found[pair.name] += (found.contains(pair.name) ? " " : "") + pair.value.value_or("yes");
  }
  found["command"] = shell_join(rest);
  return found;
}

Variables parameters_of(Ledger& ledger, const RunView& view, const OrderedJson& job) {
  const OrderedJson& command = job.at("command");
  const Words words = command.is_string() ? Words() : command.get<Words>();
  Variables found = parameters_in(words + params_to_arguments(job.value("params", Words())));
  if (command.is_string()) found["command"] = command;
  for (const auto& [name, value] : variables_in(job.value("env", Words()))) found["$" + name] = value;
  for (const std::string& param : ledger.member(view.run.series_id, view.run.member_number).value_or(Member()).params)
    found.emplace(split_assignment(param).name, mask_secrets(split_assignment(param).value.value_or("")));
  return found;
}

Variables options_of(const RunView& view, const OrderedJson& job) {
  Variables options;
  for (const auto& [key, value] : job.items()) {
    if (!is_one_of(key, {"command", "params", "env", "name", "results"}))
      options[key] = value.is_string() ? value.get<std::string>() : to_json_text(value);
  }
  if (!view.run.image_digest.empty()) options["image digest"] = view.run.image_digest;
  return options;
}

// A file's versions are numbered in the order of the runs. One that a run may have had, unrecorded, is left out.
std::vector<Variables> versions_of_files(const std::vector<RunView>& runs) {
  const auto all = each_of(runs, [](const RunView& view) { return read_code_digests(view.files.code()); });
  std::map<std::string, Words> seen;
  return each_of(all, [&](const CodeDigests& digests) {
    Variables versions;
    for (const auto& file : digests.by_path) {
      if (std::ranges::any_of(all,
                              [&](auto& other) { return !other.is_complete && !other.by_path.contains(file.first); }))
        continue;
      Words& known = seen[file.first];
      add_once(known, file.second);
      versions[file.first] = fmt::format("version {}", std::ranges::find(known, file.second) - known.begin() + 1);
    }
    return versions;
  });
}

// Empty if the repository is no longer here, or no longer has both.
std::string commit_diff(const RunRecord& from, const RunRecord& to, const Words& paths) try {
  constexpr std::size_t kLongestDiff = 200'000;
  if (!from.project.git || !to.project.git || paths.empty() || !path_exists(to.job.source)) return {};
  const Words commits = {from.project.git->commit, to.project.git->commit};
  if (commits[0] == commits[1] || !is_plain(commits[0], "") || !is_plain(commits[1], "")) return {};
  const Finished diff =
      Git(root_of(to.project, to.job), {})
          .attempt(Words{"--literal-pathspecs", "diff", "--no-ext-diff", "--no-textconv", "--no-color"} + commits +
                   Words{"--"} + paths);
  return diff.ok() ? mask_secrets(diff.output.substr(0, kLongestDiff)) : "";
} catch (const Error&) {
  return {};
}

}  // namespace

OrderedJson differences_of(Ledger& ledger, const std::vector<RunView>& runs) {
  std::vector<Variables> parameters;
  std::vector<Variables> options;
  std::vector<Variables> commits;
  for (const RunView& view : runs) {
    OrderedJson job = job_object(view);
    if (!job.contains("command")) job["command"] = "";
    parameters.push_back(parameters_of(ledger, view, job));
    options.push_back(options_of(view, job));
    const std::optional<GitState>& git = view.run.project.git;
    commits.push_back(git ? Variables{{"commit", git->commit.substr(0, 10) + (git->dirty == true ? ", changed" : "")}}
                          : Variables());
  }
  const OrderedJson files = rows_that_differ(versions_of_files(runs));
  OrderedJson code = rows_that_differ(commits);
  code.insert(code.end(), files.begin(), files.end());
  Words paths = each_of(files, [](const OrderedJson& row) { return row["name"].get<std::string>(); });
  std::erase_if(paths, may_hold_secrets);
  return {{"parameters", rows_that_differ(parameters)},
          {"options", rows_that_differ(options)},
          {"code", code},
          {"packages", rows_that_differ(each_of(runs, packages_of))},
          {"commit_diffs",
           each_of(runs, [&](const RunView& view) { return commit_diff(runs.front().run, view.run, paths); })}};
}

}  // namespace rrun::cli
