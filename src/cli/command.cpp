#include "cli/command.hpp"

#include "cli/commands.hpp"
#include "job/options.hpp"
#include "job/values.hpp"

namespace rrun::cli {
namespace {

using Flags = std::vector<Flag>;

Flags operator+(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

Flags option_flags(std::initializer_list<std::string_view> keys) {
  Flags flags;
  for (const Option& option : all_options()) {
    if (keys.size() == 0 || is_one_of(option.key, keys)) {
      flags.push_back({option.flag(), option.placeholder, option.help + (option.repeats() ? "; repeats" : "")});
    }
  }
  return flags;
}

}  // namespace

const std::vector<CommandSpec>& all_commands() {
  static const Flags kJson = {{"--json", "", "Print JSON, and nothing else, on stdout"}};
  static const Flags kFollowing = option_flags({"wait_cleanup", "quiet", "events"}) + kJson;
  static const Flags kPlace =
      option_flags({"region", "profile"}) + Flags{{"--all-regions", "", "Search every enabled region"}};
  static const std::vector<CommandSpec> kCommands = {
      {"launch", "", "Run a job: rrun launch [OPTIONS] -- COMMAND...",
       Flags{{"--file", "FILE", "Job file (default: ./rrun.yaml if it exists); flags win over it", "-f"},
             {"--overlay", "FILE", "A second job file, or - for stdin, whose keys count as flags do"}} +
           option_flags({}) + kJson,
       launch_command, true},
      {"ls", "", "List runs", kJson, ls_command},
      {"show", "RUN", "Describe a run", kJson, show_command},
      {"logs", "RUN", "Print a run's output", Flags{{"--follow", "", "Go on until the job ends", "-f"}} + kJson,
       logs_command},
      {"attach", "RUN", "Follow a run to its end, and exit with its status", kFollowing, attach_command},
      {"wait", "RUN", "Wait silently for a run's end, and exit with its status",
       option_flags({"wait_cleanup", "events"}) + kJson, wait_command},
      {"cancel", "RUN", "Stop a job, collect its results and release its machine", kFollowing, cancel_command},
      {"fetch", "RUN", "Collect the results of a parked run, or copy those of a running one so far",
       option_flags({"results"}) + kPlace + kFollowing, fetch_command},
      {"extend", "RUN", "Raise the limits of a running job",
       Flags{{"--max-time", "[+]DURATION|none", "New limit on the running time; with + it adds"},
             {"--max-cost", "[+]USD|none", "New cap on the bill; with + it adds"},
             {"--disk", "[+]SIZE", "New size of the root volume; with + it adds"}} +
           kJson,
       extend_command},
      {"machines", "", "List what costs money now", kPlace + kJson, machines_command},
      {"down", "[MACHINE]", "End a machine (an instance id or a run) now, with any results that are not collected",
       Flags{{"--all", "", "End all of your machines"}, {"--yes", "", "Do not ask before results are lost", "-y"}} +
           kPlace + option_flags({"wait_cleanup"}) + kJson,
       down_command},
      {"gc", "", "Finish every unfinished clean-up",
       Flags{{"--prune-logs", "AGE", "Also delete the local logs of runs that ended more than AGE ago"}} + kPlace +
           kJson,
       gc_command},
      {"doctor", "", "Run the checks that come before a job, on this computer or SSH hosts",
       Flags{{"--file", "FILE", "Job file (default: ./rrun.yaml if it exists)", "-f"}} +
           option_flags({"on", "remote_dir", "image", "runtime_args", "devices", "launcher", "procs"}) + kJson,
       doctor_command, true},
      {"init", "", "Write an rrun.yaml to start from", kJson, init_command},
      {"completion", "SHELL", "Print the completion script for bash, zsh or fish", {}, completion_command},
      {"schema", "", "Print the JSON Schema of rrun.yaml", {}, schema_command},
      {"manual", "", "Print the man page", {}, manual_command},
  };
  return kCommands;
}

std::string Invocation::value(std::string_view flag) const {
  std::string last;
  for (const auto& [name, text] : flags) {
    if (name == flag) last = text;
  }
  return last;
}

bool Invocation::is_on(std::string_view flag) const { return !value(flag).empty() && checked::boolean(value(flag)); }

}  // namespace rrun::cli
