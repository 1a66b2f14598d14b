#include "supervise/steps/explanation.hpp"

#include <span>

#include "accel/diagnosis.hpp"
#include "base/files.hpp"
#include "job/input.hpp"
#include "project/declaration_search.hpp"
#include "project/project_plan.hpp"
#include "target/registry.hpp"
#include "transfer/source.hpp"
#include "wire/names.hpp"

namespace rrun {
namespace {

constexpr std::size_t kLinesLookedAt = 200;
constexpr std::size_t kMostFilesLookedFor = 50;

// Between `opening` and the next `closing`. Empty if the line has none.
std::string between(const std::string& line, std::string_view opening, char closing) {
  const auto at = line.find(opening);
  return at == std::string::npos
             ? ""
             : line.substr(at + opening.size(), line.find(closing, at + opening.size()) - at - opening.size());
}

// "setup: line 1: NAME: command not found" from bash, "sh: 1: NAME: not found" from others, and the agent's own.
std::string program_not_found_in(const std::string& line) {
  if (!line.ends_with(": command not found") && !line.ends_with(": not found")) return {};
  if (line.starts_with("rrun: cannot run ")) return line.substr(18, line.rfind(':') - 19);
  const Words parts = split(line, ':');
  const std::string name(trim(parts[parts.size() - 2]));
  return is_plain(name, "._-+/") ? name : "";
}

// The last line of a Python traceback, unless it only passes an earlier error on.
bool is_another_error(const std::string& line) {
  const std::string name = line.substr(0, line.find(':'));
  return is_plain(name, "._") && name.ends_with("Error") &&
         !contains_any(name, {"ImportError", "ChildFailedError", "CalledProcessError"}) && !contains(line, "import");
}

// The part of `path` that is here, and that ignore rules have kept from being sent. Empty if there is none.
std::string left_out_part(const Job& job, const Selection& sent, const std::string& path) {
  if (!is_safe_path(path) || !path_exists(fs::path(job.source) / path)) return {};
  const bool is_input = std::ranges::any_of(job.inputs, [&](const std::string& text) {
    return (path + "/").starts_with(place_in_source(job, parse_input(text)) + "/");
  });
  for (std::string part = path; !is_input && !part.empty(); part = parent_of(part)) {
    if (has(sent.folders_left_out, part)) return part + "/";
    if (has(sent.files_left_out, part)) return part;
  }
  return {};
}

Problem explain_files(const RunRecord& run, const Lacked& lacked, const Home& home) try {
  const Job& job = run.job;
  Words paths = lacked.files;
  const std::string module = replace_all(lacked.module, ".", "/");
  if (!module.empty()) append(paths, {module + ".py", module, "src/" + module + ".py", "src/" + module});
  std::optional<Selection> sent;
  for (const std::string& written : job.source.empty() ? Words() : paths) {
    const std::string work = "/work/" + (run.project.subfolder.empty() ? "" : run.project.subfolder + "/");
    const bool is_in_work = written.starts_with('/') && contains(written, work) &&
                            contains_any(written, {"/rrun/work/", "/runs/", "/workspaces/"});
    const std::string path =
        fs::path(is_in_work ? written.substr(written.rfind(work) + work.size()) : written).lexically_normal();
    if (!path_exists(fs::path(job.source) / path) || path == ".") continue;
    const bool is_users = path.starts_with("../") || path.starts_with(home_folder().native() + "/");
    if (is_users && (!traits_of(job).is_this_computer || !path.starts_with('/') || !run.image.empty())) {
      return {fmt::format("The job looks for {}, which is on this computer but outside the folder that is sent.",
                          printable(path)),
              fmt::format("Send it with --input data={}, and read it from $RRUN_INPUT_DATA.",
                          printable(shell_quote(path)))};
    }
    if (!sent) sent = select_files(job, home, {}, {});
    if (const std::string part = left_out_part(job, *sent, path); !part.empty() && part != ".git/") {
      return {
          fmt::format("{} is here, but was left out: .gitignore, .rrunignore or --exclude names it.", printable(path)),
          fmt::format("Add the line !{} to .rrunignore. Or, for data: --input data={}; for an earlier run's results: "
                      "--resume RUN.",
                      printable(part), printable(shell_quote(part)))};
    }
  }
  return {};
} catch (const std::exception&) {
  return {};  // the folder has been moved
}

std::string cure_for_packages(const RunRecord& run) {
  if (run.project.deps)
    return fmt::format("Add its package to {}, or to the file that this is generated from.",
                       printable(run.project.deps->file));
  try {
    if (const fs::path file = find_declaration(run.job); !file.empty())
      return fmt::format("Launch with --deps auto, which installs {}.",
                         printable(file.lexically_relative(run.job.source).native()));
  } catch (const std::exception&) {
    // The general advice holds too.
  }
  return "List the packages in a requirements.txt and launch with --deps auto, or install them with --setup.";
}

Problem explain_program(const RunRecord& run, const std::string& program) {
  const std::string cause = fmt::format("The job's PATH has no {}.", in_quotes(program));
  if (is_one_of(program, {"conda", "module", "mamba"}) && run.image.empty())
    return {cause,
            "--setup has what a login bash has: check that ~/.bash_profile reads ~/.bashrc. Or use --deps auto."};
  if (contains(program, "/"))
    return {fmt::format("The job's folder has no {}.", in_quotes(program)), "Check the path."};
  if (program == "python" && !run.project.deps)
    return {cause, "Many systems have only python3. --deps auto gives a python too."};
  if (run.image.empty() && !traits_of(run.job).is_this_computer && run.job.setup.empty() && !run.project.deps)
    return {cause,
            cure_for_packages(run) + " If it works when you log in there, add --setup true to get your login's PATH."};
  return {cause, cure_for_packages(run)};
}

Problem explain_lack(const RunRecord& run, std::string_view output, int exit_code, const Home& home) {
  const Lacked lacked = what_was_lacked(output);
  if (Problem file = explain_files(run, lacked, home)) return file;
  if (lacked.input && !run.job.interactive)
    return {"The job has waited for input, at a breakpoint or a prompt, and has no stdin.", "Launch it with -i."};
  if (contains(output, "Read-only file system") && !run.job.inputs.empty())
    return {"The job may have written into an input, and inputs are for reading.",
            "To go on from a run's results, use --resume RUN."};
  const bool lacks_program = !lacked.program.empty() && exit_code == 127;
  if (lacked.module.empty() && !lacks_program) return {};
  Problem problem = lacks_program ? explain_program(run, lacked.program)
                                  : Problem{fmt::format("The job's Python has no module {}.", in_quotes(lacked.module)),
                                            cure_for_packages(run)};
  if (run.skipped_entrypoint)
    problem.cure = "The image has an entry point, which may set that up: add --entrypoint. Else: " + problem.cure;
  return problem;
}

}  // namespace

Lacked what_was_lacked(std::string_view output) {
  Words lines = split(replace_all(output, "\r", "\n"), '\n');
  std::erase(lines, "");
  Lacked lacked;
  for (const std::string& line : std::span(lines).last(std::min(lines.size(), kLinesLookedAt))) {
    if (line.size() > 8 * kKiB) continue;
    if (is_another_error(line)) lacked.module.clear();  // the program has got over that one
    if (contains(line, "No module named ")) {
      const std::string name = replace_all(between(line, "No module named ", ';'), "'", "");
      if (is_plain(name, "._")) lacked.module = name;
    }
    if (std::string program = program_not_found_in(line); !program.empty())
      lacked.files.push_back(lacked.program = program);
    lacked.input = lacked.input || contains_any(line, {"BdbQuit", "EOFError: EOF when reading a line"});
    if (!contains_any(
            line, {"No such file", "FileNotFoundError", "does not exist", "not found", "can't open", "cannot open"}))
      continue;
    std::string bare = line;
    std::ranges::replace(bare, '"', '\'');
    const Words quoted = split(bare, '\'');
    for (std::size_t part = 1; part < quoted.size(); ++part) lacked.files.push_back(quoted[part]);
    for (const std::string& word : split(replace_all(bare, ": ", " "), ' ')) {
      if (contains_any(word, {"/", "."}) && !contains(word, "'") && !word.starts_with("/usr/"))
        lacked.files.push_back(word);
    }
  }
  std::ranges::reverse(lacked.files);
  lacked.files.resize(std::min(lacked.files.size(), kMostFilesLookedFor));
  return lacked;
}

JobFailure explain_failure(const RunRecord& run, const wire::Report& report, const Home& home) {
  const wire::JobStatus& job = report.job;
  const RunFiles files = home.run(run.id);
  JobFailure failure{job.failed_rank};
  if (job.failed_rank) failure.rank_failed_at = now() - (report.clock - job.rank_failed_at);
  const std::string output = read_end_of(files.stdout_log(), kMiB) + "\n" + read_end_of(files.stderr_log(), kMiB);
  if (job.ran_out_of_memory && !traits_of(run.job).has_docker()) {
    failure.diagnosis = {{"The job ran out of the memory that it was granted, and the kernel killed it.",
                          "Ask for more with --memory, load less at once, or use fewer workers."}};
    return failure;
  }
  for (const Diagnosis& found : diagnose(output + job.detail, job.exit_code, job.ran_out_of_memory))
    failure.diagnosis.push_back({found.cause, found.cure});
  if (!failure.diagnosis.empty() || contains(job.detail, kNotInstalled)) return failure;
  if (Problem lack = explain_lack(run, output, job.exit_code, home)) failure.diagnosis.push_back(std::move(lack));
  return failure;
}

}  // namespace rrun
