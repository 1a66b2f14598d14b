#include "agent/job/job_start.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/deps/tools.hpp"
#include "agent/job/setup_cache.hpp"
#include "agent/os/login.hpp"
#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "wire/names.hpp"

namespace rrun::embedded {
std::string_view install_sh();
}

namespace rrun::agent {
namespace {

// The shell lines that set $rrun_command. It travels in several variables, as one may hold only 128 KiB. As the
// shell's arguments it would be seen by every script that --setup sources.
std::string hand_over_command(const Words& command, Variables& variables) {
  constexpr std::size_t kPartSize = 64 * kKiB;
  const std::string line = shell_join(command);
  Words names;
  for (std::size_t at = 0; at < line.size(); at += kPartSize)
    variables[names.emplace_back(fmt::format("RRUN_COMMAND_{}", names.size()))] = line.substr(at, kPartSize);
  return fmt::format("rrun_command=${}; unset {}", join(names, "$"), join(names, " "));
}

bool is_in_image(const wire::Start& start) { return !start.image.empty() || start.is_in_pod; }

// pip wants to own its folder.
fs::path own_part_of(const fs::path& cache) {
  fs::path own = cache / std::to_string(::geteuid());
  ::mkdir(own.c_str(), 0755);
  return own;
}

// Unless the user or the image has chosen a place.
void use_caches(Variables& variables) {
  const auto cache = variables.extract("RRUN_CACHE");
  if (!cache) return;
  const fs::path own = own_part_of(cache.mapped());
  const bool image_has_models =
      path_exists(fs::path(variables.contains("HOME") ? variables["HOME"] : "/") / ".cache/huggingface");
  if (!image_has_models) variables.emplace("HF_HOME", own / "huggingface");
  variables.emplace("PIP_CACHE_DIR", own / "pip");
}

// git refuses a repository of another owner, as root in a container is to the folder.
void trust_repositories(const RunFolder& folder, Variables& variables) {
  const fs::path config = folder.control_folder() / "gitconfig";
  write_in_place(config, "[include]\npath = /etc/gitconfig\n[safe]\ndirectory = *\n");
  variables.emplace("GIT_CONFIG_SYSTEM", config);
}

// The status comes first, since the job itself reads it, and may be quicker than this process.
Process enter(const RunFolder& folder, const Command& command, const ChildSetup& streams) try {
  exit_status::write(folder, exit_status::kRunning);
  return {command, streams};
} catch (const SpawnError&) {
  exit_status::write(folder, exit_status::kNotEntered);
  throw;
}

}  // namespace

JobStart::JobStart(RunFolder folder, const wire::Start& start)
    : folder_(std::move(folder)),
      start_(start),
      command_{{own_executable(), "begin", folder_.root}, folder_.work()},
      variables_(current_environment()) {
  const char* own_job = start.role == wire::Role::kDev ? "dev" : "hold";
  const bool has_command = start.role == wire::Role::kJob || start.role == wire::Role::kController;
  append(command_.words, has_command ? start.command : Words{own_executable(), own_job, folder_.root});
  variables_["PWD"] = folder_.work();
  for (const char* name : {rank_variables::kLauncher, "RRUN_ENVIRONMENT"})
    variables_.erase(name);  // of a run that this one was launched from
  for (const auto& [name, value] : start.variables) variables_[name] = value;
  use_caches(variables_);
  if (start.deps.empty() && !has(start.tools, "uv") && !has(start.tools, "pixi")) return;
  if (!start.environment.empty()) {
    packages_.emplace(fs::path(start.cache) / "packages", start.environment);
    return;
  }
  packages_.emplace(own_part_of(start.cache) / "packages", start.deps_key, cache_limit(start.cache, variables_));
}

bool JobStart::lacks_a_program() const {
  const Words programs = start_.tools + (start_.role == wire::Role::kJob ? Words{start_.command.front()} : Words());
  return std::ranges::any_of(programs, [this](const std::string& program) {
    return !contains(program, "/") && find_program(program, variables_).empty();
  });
}

// On the user's own computer the shell of the launch has had its login, and what it has done since must hold.
void JobStart::log_in_if_possible() try {
  const bool in_container = is_in_image(start_);
  const auto login = log_in(variables_, !in_container, [] {
    if (interruptions() > 0 || wait_until_ready(STDIN_FILENO, POLLIN, 0s)) throw Cancelled();
  });
  if (!login) {
    if (!find_bash(variables_).empty()) {
      leave_warning(folder_,
                    fmt::format("The machine's start-up files (~/.bash_profile, ~/.bashrc) did not end within {}, so "
                                "the job goes without what they set",
                                format_duration(kLongestLogin)));
    }
    return;
  }
  functions_ = login->functions;
  Variables own = start_.variables;
  if (in_container) own.emplace("PATH", value_in(variables_, "PATH"));  // or the image's own Python may be lost
  if (!start_.inherits_shell) return adopt_login(variables_, login->variables, own);
  const std::string path = value_in(variables_, "PATH");
  variables_.insert(login->variables.begin(), login->variables.end());
  Words folders = split(path, ':');
  for (const std::string& folder : split(value_in(login->variables, "PATH"), ':')) add_once(folders, folder);
  variables_["PATH"] = join(folders, ":");
} catch (const Cancelled&) {
  // The job is started all the same, and stopped as any other.
}

void JobStart::offer_packages() {
  offer_tools(folder_, start_, variables_);
  if (!packages_) return;
  packages_->point_to_it(variables_);
  // The folder is a mount of its own, which uv would try to link into and then complain.
  if (!start_.image.empty() && start_.deps.empty()) variables_.emplace("UV_LINK_MODE", "copy");
  if (!start_.deps.empty()) variables_["RRUN_ENVIRONMENT"] = packages_->environment();
}

void JobStart::write_installer(Variables settings) const {
  settings["head_start"] = folder_.head_start_lock();
  settings["in_container"] = is_in_image(start_) ? "yes" : "";
  settings["slot"] = packages_->environment();
  settings["downloads"] = packages_->downloads();
  std::string script;
  for (const auto& [name, value] : settings) script += fmt::format("{}={}\n", name, shell_quote(value));
  write_in_place(folder_.installing(), script.append(embedded::install_sh()));
}

void JobStart::install_and_discard(const CancelCheck& cancel_check) {
  if (const auto login = log_in(variables_, true, cancel_check); login && !start_.is_in_pod)
    adopt_login(variables_, login->variables, start_.variables);
  offer_packages();
  Variables settings = start_.deps;
  settings["local"].clear();
  settings["has"] = replace_all(settings["has"], "package", "") + " no-code";
  write_installer(settings);
  run_to_end({{"/bin/sh", folder_.installing()}, folder_.work(), variables_}, kForever, cancel_check);
  remove_tree(packages_->environment());
}

// All on one line, so that the shell counts the lines of --setup from 1. That is in a variable, not in an argument,
// because it may hold a token.
Process JobStart::start_through_shell(ChildSetup streams) {
  variables_.emplace("PATH", "/usr/bin:/bin");
  variables_[kSetupHasRun] = "1";
  variables_["RRUN_SETUP"] = start_.setup;
  Words lines = {hand_over_command(command_.words, variables_), "rrun_setup=$RRUN_SETUP; unset RRUN_SETUP"};
  const Fd functions(functions_.empty() ? -1 : ::memfd_create("login", MFD_CLOEXEC));
  if (functions) {
    write_all(functions.get(), functions_, "the login's functions");
    streams.extra = functions.get();
    lines.emplace_back("shopt -s extglob; . /proc/self/fd/3 2>/dev/null; exec 3<&-");
  }
  if (!start_.deps.empty()) {
    variables_["RRUN_INSTALLER"] = folder_.installing();
    write_installer(start_.deps);
    // The file stays until it has succeeded, which tells the keeper what has failed.
    lines.emplace_back(
        R"sh(rrun_activation=$(/bin/sh "$RRUN_INSTALLER") || exit; rm "$RRUN_INSTALLER"; unset RRUN_INSTALLER; eval "$rrun_activation")sh");
  }
  lines.emplace_back(R"(set -ae; eval "$rrun_setup"; eval "exec $rrun_command")");
  const std::string bash = find_bash(variables_);
  const Words shell = bash.empty() ? Words{"/bin/sh"} : Words{bash, "--norc"};
  if (!path_exists(shell.front())) {
    throw Error(
        fmt::format("{} needs a shell, and there is no {}", start_.setup.empty() ? "--deps" : "--setup", shell.front()),
        "Use an --image that has bash or /bin/sh, or leave that option out.");
  }
  return enter(folder_, {shell + Words{"-c", join(lines, "; "), "setup"}, command_.folder, variables_}, streams);
}

Process JobStart::start(const fs::path& terminal) {
  if (start_.role == wire::Role::kJob) clear_temporary_files(folder_);
  command_.environment = variables_;
  const bool is_set_up = (start_.deps.empty() || packages_->has_whole_environment()) && recall_setup(folder_, command_);
  variables_ = *command_.environment;
  if (!is_set_up) mark_before_setup(variables_, start_);
  const bool has_setup = !start_.setup.empty() || !start_.deps.empty();
  const bool needs_shell = has_setup && !is_set_up;
  // A setup that is recalled has had its login, and another would undo what it did to the PATH.
  if (has_setup ? needs_shell : !is_in_image(start_) && !start_.inherits_shell && lacks_a_program())
    log_in_if_possible();
  offer_packages();
  if (!start_.repositories.empty() && !start_.image.empty()) trust_repositories(folder_, variables_);
  if (start_.has_input) variables_[kInputVariable] = terminal.empty() ? folder_.stdin_pipe() : terminal;
  if (!start_.repositories.empty()) variables_[kRepositoriesVariable] = shell_join(start_.repositories);
  if (!start_.live_source.empty()) variables_[kLiveSourceVariable] = start_.live_source;

  // Until `begin`, both streams are stderr: stdout belongs to the command alone.
  const Fd errors = open_file(folder_.stderr_pipe(), O_WRONLY);
  const ChildSetup streams{.output = errors.get(), .errors = errors.get(), .own_session = true};
  if (needs_shell) return start_through_shell(streams);
  return enter(folder_, {command_.words, command_.folder, variables_}, streams);
}

}  // namespace rrun::agent
