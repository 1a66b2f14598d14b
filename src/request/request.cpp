#include "request/request.hpp"

#include <algorithm>
#include <map>

#include "accel/limits.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "job/command.hpp"
#include "job/values.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

namespace fs = std::filesystem;

constexpr Seconds kDefaultPaidTime = 24h;
constexpr Seconds kDefaultDevIdleTime = 30min;
constexpr int kDefaultSpotRetries = 3;
constexpr int kMostNodes = 32;
constexpr std::ptrdiff_t kMostInputs = 100;

const Setting* last_setting(const Settings& settings, std::string_view key) {
  const auto found = std::find_if(settings.rbegin(), settings.rend(), [&](const Setting& s) { return s.key == key; });
  return found == settings.rend() ? nullptr : &*found;
}

// The last of each key, for loops over all settings.
std::map<std::string_view, const Setting*> last_settings(const Settings& settings) {
  std::map<std::string_view, const Setting*> last;
  for (const Setting& setting : settings) last[setting.key] = &setting;
  return last;
}

// Of a single-valued option only the winner counts, so a flag also overrides a value that is wrong in the file.
void apply_all(LaunchRequest& request, const Settings& settings) {
  if (std::ranges::count(settings, "input", &Setting::key) > kMostInputs)
    throw Error(fmt::format("more than the limit of {} inputs", kMostInputs), "Give the folder that holds them.");
  const auto last = last_settings(settings);
  std::string command_origin;
  for (const Setting& setting : settings) {
    try {
      if (contains(setting.value, {"\0", 1})) throw Error("the value holds a NUL character", "Remove it.");
      if (const Option* option = find_option(setting.key)) {
        if (option->repeats() || last.at(setting.key) == &setting) option->apply(request, setting);
        continue;
      }
      if (std::exchange(command_origin, setting.origin) != setting.origin) request.job.command.clear();
      request.job.script = setting.key == kScriptKey ? setting.value : "";
      if (setting.key == kCommandKey) request.job.command.push_back(setting.value);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", setting.origin, error.what()), error.cure());
    }
  }
}

std::string why_not_for_runtime(const std::string& key, const Job& job, const Traits& traits) {
  const bool is_for_docker = is_one_of(key, {"docker_arg", "runtime_args"});
  if (!traits.has_docker() && (is_for_docker || (key == "share_devices" && job.shares_devices)))
    return fmt::format("has no meaning on {}", traits.name);
  const bool has_container =
      !job.dockerfile.empty() || (job.image.empty() ? traits.has_default_image : job.image != "none");
  return (is_for_docker || (key == "entrypoint" && job.entrypoint)) && !has_container
             ? "needs a container, and the job has no --image"
             : "";
}

std::string why_unused_in_sweep(const std::string& key, const LaunchRequest& request) {
  if (key == "matrix" || !is_of_a_sweep({key}) || (key == "stop_early" && !request.stop_early)) return {};
  if (request.matrix.empty()) return "is for sweeps, and there is no --matrix";
  if (key == "seed" && !request.samples) return "chooses what --samples draws, and that is not given";
  return key == "stop_early_after" && !request.stop_early ? "needs --stop-early" : "";
}

// Why a setting does nothing for this job, or nothing if it counts.
std::string why_unused(const Setting& setting, const LaunchRequest& request, const Traits& traits) {
  const Option* option = find_option(setting.key);
  if (option == nullptr) return {};
  const Job& job = request.job;
  if (!option->only_for.empty() && !has(option->only_for, traits.name))
    return fmt::format("is for {}, and the target is {}", join(option->only_for, " and "),
                       traits.is_acquired ? std::string(traits.name) : job.on);
  if (option->why_unused != nullptr) return option->why_unused(job);
  if (std::string why = why_not_for_runtime(setting.key, job, traits); !why.empty()) return why;
  if (setting.key == "nodes" && setting.value != std::to_string(job.nodes) && !traits.counts_nodes())
    return "does not fit the hosts of " + job.on;
  if (setting.key == "exclude" && request.no_source) return "has nothing to exclude from, as no folder is sent";
  if (request.no_source && ((setting.key == "git" && job.git) || (setting.key == "deps" && job.deps == "auto")))
    return "looks at the folder, and none is sent";
  if (is_one_of(setting.key, {"rerun", "from_stage"}) || (setting.key == "sources" && !request.is_stage))
    return "is for stages, and there are none";
  return why_unused_in_sweep(setting.key, request);
}

// A job file may hold settings for another target, so that `--on local` can try it out. A flag is a mistake.
void report_unused(LaunchRequest& request, const Settings& settings) {
  const auto last = last_settings(settings);
  const Traits& traits = traits_of(request.job);
  for (const Setting& setting : settings) {
    const std::string reason = why_unused(setting, request, traits);
    if (reason.empty() || setting.is_default) continue;
    if (!setting.from_file) throw Error(fmt::format("{} {}", setting.origin, reason), "Leave it out.");
    if (last.at(setting.key) == &setting)
      request.warnings.push_back(fmt::format("{} is not used: it {}", setting.origin, reason));
  }
}

void choose_source(LaunchRequest& request, const Settings& settings, const fs::path& working_folder) {
  std::string& source = request.job.source;
  std::error_code unreadable;
  if (request.no_source) {
    const Setting* named = last_setting(settings, "source");
    if (named != nullptr && !named->from_file) throw Error("--source and --no-source contradict", "Give only one.");
    source.clear();
  } else if (source.empty()) {
    const auto home = environment_value("HOME");
    if (working_folder == "/" || (home && fs::equivalent(working_folder, *home, unreadable))) {
      throw Error(fmt::format("refusing to send {}, which is {}", printable(working_folder.native()),
                              working_folder == "/" ? "the whole file system" : "your home folder"),
                  "Go to the project's folder, or use --no-source. To really send it, name it with --source.");
    }
    source = working_folder;
  } else if (!fs::is_directory(source, unreadable)) {
    throw Error(fmt::format("{}: {} is not a folder", last_setting(settings, "source")->origin, printable(source)),
                "Check the path.");
  }
}

// What a shell would understand, and a command of plain words does not, is caught before a machine is paid for.
void check_command(const Job& job) {
  if (!job.has_command() && job.entrypoint) return;  // the image has one
  if (job.command.empty() ? trim(job.script).empty() : job.command.front().empty()) {
    throw Error("there is no command to run",
                "Give one after --, as in: rrun launch -- python train.py. Or set command in rrun.yaml.");
  }
  const std::string program = job.command.empty() ? "sh" : job.command.front();
  if (const Assignment first = split_assignment(program); first.value && checked::is_variable_name(first.name)) {
    throw Error(fmt::format("the command starts with {}=..., but it runs without a shell", first.name),
                fmt::format("Set the variable with --env {}=VALUE.", first.name));
  }
  if (const auto space = program.find(' '); space != std::string::npos && !contains(program.substr(0, space), "/")) {
    throw Error(fmt::format("the command's first word is {}, but it runs without a shell", in_quotes(program)),
                "Give each word on its own, or write: -- sh -c 'LINE'");
  }
}

// Few programs have these options, and without them the job may run in the wrong place or with no cap.
void warn_of_misplaced_options(LaunchRequest& request) {
  for (const std::string& word : request.job.command) {
    if (const std::string name = split_assignment(word).name; is_one_of(name, {"--on", "--max-cost"}))
      request.warnings.push_back(name + " is a part of the command, so rrun ignores it. Its own options go before --");
  }
}

// A job file's params were not meant for a command that is given elsewhere.
void check_params(LaunchRequest& request, const Settings& settings) {
  const Job& job = request.job;
  if (params_to_arguments(job.params).empty() || can_take_params(job)) return;
  const Setting& params = *last_setting(settings, "params");
  const Setting& command = *last_setting(settings, job.script.empty() ? kCommandKey : kScriptKey);
  if (job.script.empty() && params.from_file && (!command.from_file || command.stage != params.stage)) {
    request.warnings.push_back(params.origin + " is not used: it would follow the LINE of sh -c LINE");
    return;
  }
  throw Error(fmt::format("{} would reach no program at the end of this command", params.origin),
              R"(End the command with that program, or pass them on: sh -c 'python train.py "$@"' sh)");
}

void choose_when_to_return(LaunchRequest& request, const Settings& settings) {
  if (!request.detach || !request.wait_cleanup) return;
  request.detach = !last_setting(settings, "detach")->from_file;
  request.wait_cleanup = !last_setting(settings, "wait_cleanup")->from_file;
  if (request.detach == request.wait_cleanup) {
    throw Error("--detach returns at once and --wait-cleanup at the very end",
                "Give only one. `rrun wait --wait-cleanup RUN` waits for a detached run.");
  }
}

void refuse_if(bool contradicts, const std::string& problem, const std::string& cure) {
  if (contradicts) throw Error(problem, cure);
}

// Also fills in the number of nodes.
void check_parallelism(Job& job, bool nodes_were_given) {
  const auto hosts = static_cast<int>(split(job.on, ',').size());
  if (!traits_of(job).counts_nodes()) {
    if (nodes_were_given && job.nodes != hosts) {
      throw Error(fmt::format("--nodes {} does not fit --on {}, which names {}", job.nodes, job.on,
                              count_of(static_cast<std::size_t>(hosts), "host")),
                  "Name one SSH host for each node: --on ssh://a,ssh://b");
    }
    job.nodes = hosts;
  }
  if (job.nodes > kMostNodes) throw Error(fmt::format("a job can have at most {} nodes", kMostNodes), "Use fewer.");
  refuse_if(job.procs && job.launcher.empty(), "--procs needs a --launcher",
            "Add --launcher mpi, torchrun or deepspeed.");
  if (const std::string inner = launcher_in(job); !inner.empty() && !job.launcher.empty()) {
    throw Error(fmt::format("--launcher {} would start a second launcher, {}, for each rank", job.launcher, inner),
                fmt::format("Give the training command without {}, or leave --launcher out.", inner));
  }
}

void check_combinations(const Job& job) {
  refuse_if(job.nodes > 1 && job.longest_keep() > 0s, "only a single node can be kept", "Leave --keep out.");
  refuse_if(job.nodes > 1 && job.retries > 0, "only a single node can be relaunched", "Leave --retries out.");
  refuse_if(job.interactive && (job.nodes > 1 || !job.launcher.empty()),
            "-i gives stdin to one process, and the job has many",
            "Try it on one node and with no --launcher, or look at it from beside with `rrun ssh RUN`.");
  refuse_if(!job.dockerfile.empty() && job.source.empty(), "--dockerfile builds from the folder, and none is sent",
            "Leave --no-source out.");
  refuse_if(job.installs_deps() && job.source.empty(), "--deps names a file, and no folder is sent",
            "Leave --no-source out.");
  backend_for(job.on).check_job(job);
}

void choose_container(Job& job, const Settings& settings) {
  const auto is_flag = [&](std::string_view key) {
    return last_setting(settings, key) != nullptr && !last_setting(settings, key)->from_file;
  };
  refuse_if(is_flag("image") && is_flag("dockerfile"), "--image and --dockerfile contradict", "Give only one.");
  if (last_setting(settings, "entrypoint") == nullptr) job.entrypoint = !job.dockerfile.empty();
}

bool is_in_repository(const fs::path& folder) {
  return path_exists(folder / ".git") || (folder.has_relative_path() && is_in_repository(folder.parent_path()));
}

void fill_in_relaunching(Job& job, const Settings& settings) {
  const auto is_open = [&](std::string_view key) { return last_setting(settings, key) == nullptr; };
  const bool is_pod = traits_of(job).is_container;  // whose files outlast it, unless its plan finds otherwise
  if ((job.cloud.spot || (is_pod && !job.interactive)) && job.nodes == 1 && is_open("retries"))
    job.retries = kDefaultSpotRetries;
  if ((job.cloud.spot || (job.retries > 0 && !is_pod) || !job.store.empty()) && is_open("mirror"))
    job.mirror = kDefaultMirror;
}

void fill_in_defaults(Job& job, const Settings& settings) {
  const auto is_open = [&](std::string_view key) { return last_setting(settings, key) == nullptr; };
  // A scheduler does the relaunching, so the number is only passed on.
  if (traits_of(job).is_queued && !is_open("retries")) job.cloud.set("retries", std::to_string(job.retries));
  if (!traits_of(job).bills) job.cloud.spot = false;
  if (!traits_of(job).is_acquired) job.retries = 0;
  if (traits_of(job).is_container && job.image == "none" && last_setting(settings, "image")->from_file)
    job.image.clear();
  const auto is_of_the_job = [&](std::string_view key) {
    return !is_open(key) && !last_setting(settings, key)->is_default;
  };
  if (job.source.empty() || (job.git && !is_of_the_job("git") && !is_in_repository(job.source))) job.git = false;
  if (job.source.empty() && job.deps == "auto") job.deps.clear();
  if (!job.env_file.empty() && !is_of_the_job("env_file") && !path_exists(job.env_file)) job.env_file.clear();
  if (job.nodes > 1 && !is_of_the_job("keep")) job.keep = 0s;
  if (job.nodes > 1 && !is_of_the_job("keep_on_failure")) job.keep_on_failure = 0s;
  if (job.nodes > 1 && !is_of_the_job("retries")) job.retries = 0;
  if (traits_of(job).is_this_computer) job.shell_limits = limits_among(current_environment());
  if (traits_of(job).is_acquired && is_open("max_time")) job.limits.max_time = kDefaultPaidTime;
  fill_in_relaunching(job, settings);
}

std::string default_name(const Job& job) {
  const std::string folder = fs::path(job.source).filename();
  return is_plain(folder, "._- ") && folder.size() <= 64 && folder != "last" ? folder : "job";
}

}  // namespace

Settings with_named_target(Settings settings) {
  const auto on = std::find_if(settings.rbegin(), settings.rend(),
                               [](const Setting& each) { return each.key == "on" && each.target.empty(); });
  const std::string name = on == settings.rend() ? "" : on->value;
  const bool is_named = !name.empty() && has(settings, name, &Setting::target);
  std::erase_if(settings, [&](const Setting& setting) {
    return setting.target.empty() ? is_named && setting.key == "on" : setting.target != name;
  });
  for (Setting& setting : settings) setting.target.clear();
  return settings;
}

bool is_of_a_sweep(const Setting& setting) {
  return is_one_of(setting.key, {"matrix", "parallel", "samples", "seed", "stop_early", "stop_early_after"});
}

LaunchRequest build_request(const Settings& given, const fs::path& working_folder, bool is_stage) {
  const Settings settings = with_named_target(given);
  LaunchRequest request{.is_stage = is_stage};
  Job& job = request.job;
  apply_all(request, settings);
  choose_container(job, settings);
  settle_params(job);
  check_command(job);
  warn_of_misplaced_options(request);
  check_params(request, settings);
  check_parallelism(job, last_setting(settings, "nodes") != nullptr && !last_setting(settings, "nodes")->from_file);
  choose_when_to_return(request, settings);

  report_unused(request, settings);
  choose_source(request, settings, working_folder);
  if (job.name.empty()) job.name = default_name(job);
  fill_in_defaults(job, settings);
  request.controller_is_default = !job.controller.empty() && last_setting(settings, "controller")->from_file;
  check_combinations(job);
  return request;
}

LaunchRequest build_dev_request(Settings settings, const fs::path& working_folder, bool jupyter) {
  // The job file describes a launch. What it says about the machine holds for a dev machine too.
  std::erase_if(settings, [](const Setting& setting) {
    return setting.from_file &&
           (setting.stage > 0 || is_of_a_sweep(setting) ||
            is_one_of(setting.key,
                      {"params",       "from_stage", "sources",     "metric",     "rerun",        "launcher",
                       "procs",        "nodes",      "spot",        "retries",    "keep",         "keep_on_failure",
                       "output",       "results",    "mirror",      "store",      "idle_timeout", "detach",
                       "wait_cleanup", "resume",     "interactive", "entrypoint", "controller"}));
  });
  settings.push_back({std::string(kScriptKey), "true", "the dev machine"});
  LaunchRequest request = build_request(settings, working_folder);
  Job& job = request.job;
  refuse_if(job.cloud.spot, "a dev machine parks when it is idle, which a spot instance cannot do",
            "Leave --spot out.");
  refuse_if(job.nodes > 1, "a dev machine is a single node", "Name one host.");
  refuse_if(job.source.empty(), "a dev machine needs a folder", "Take no_source out of the job file.");
  job.script = jupyter ? "jupyter lab" : "dev";
  job.jupyter = jupyter;
  job.retries = 0;
  job.entrypoint = false;
  job.results = job.source;
  job.mirror = 500ms;
  if (last_setting(settings, "idle_timeout") == nullptr) job.idle_timeout = kDefaultDevIdleTime;
  return request;
}

}  // namespace rrun
