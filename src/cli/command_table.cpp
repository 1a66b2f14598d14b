#include "cli/command_table.hpp"

#include "cli/commands/commands.hpp"
#include "cli/terminal/display.hpp"
#include "request/options.hpp"

namespace rrun::cli {
namespace {

using Flags = std::vector<Flag>;
using Commands = std::vector<CommandSpec>;

// In the order given, and under no heading.
Flags options(std::initializer_list<std::string_view> keys) {
  Flags flags;
  for (const std::string_view key : keys) flags.emplace_back(flag_of(*find_option(key))).group.clear();
  return flags;
}

// `first`, and then the other options that `is_wanted`, under their headings.
Flags with_groups(Flags first, const std::function<bool(const Option&)>& is_wanted) {
  for (const Option& option : all_options()) {
    if (is_wanted(option) && !has(first, option.flag(), &Flag::name)) first.push_back(flag_of(option));
  }
  return first;
}

Flags json() { return {{"--json", "", "Print JSON, and nothing else, on stdout"}}; }
Flags csv() { return {{"--csv", "", "Print a table for a spreadsheet"}}; }
Flags following() { return options({"wait_cleanup", "quiet", "events"}) + json(); }
Flags job_file() { return {{"--file", "FILE", "Job file to read (default: rrun.yaml, if there is one)", "-f"}}; }
Flags store() { return {{"--store", "S3_URL|auto", "Read the run from this store, as on another computer"}}; }
Flags shared_store() {
  return {{"--store", "S3_URL|auto", "Read the runs of all who use this store, in place of your own"}};
}
Flags node() { return {{"--node", "N", "Which node of the run (default: 0)"}}; }
Flags all_regions() { return {{"--all-regions", "", "Search every enabled region"}}; }

Flags place() {
  return Flags{{"--region", "REGION", "AWS region to search (default: yours, and those that your runs have used)"}} +
         options({"profile"}) + all_regions() + options({"context", "namespace"});
}

bool chooses_machine(const Option& option) {
  return is_one_of(option.key, {"on", "image", "runtime_args", "devices", "share_devices"}) ||
         (!option.only_for.empty() && !is_one_of(option.key, {"hold", "retries", "wait_for_capacity"}));
}

Flags launch_flags() {
  const Flags for_programs = {
      {"--overlay", "FILE", "A second job file, or - for stdin, whose keys count as flags", "", "For programs"},
      {"--json", "", json().front().help, "", "For programs"}};
  const Flags first = options({"on", "deps", "max_cost", "max_time", "spot", "secret", "resume", "detach", "dry_run"});
  return with_groups(first + job_file(), [](const Option& /*option*/) { return true; }) + for_programs;
}

Flags dev_flags() {
  const Flags own = {
      {"--jupyter", "", "Start JupyterLab there, and print its address\npip installs it if the image lacks it."},
      {"--idle-timeout", "DURATION|none", "Park the machine after this long without use (default: 30m)"},
      {"--name", "NAME", "Name of the machine, to find it from any folder (default: the folder's)"},
      {"--park", "", "Bring the last changes back, and park the machine now"},
      {"--add-ssh-include", "", "Add a line to ~/.ssh/config, so that ssh and VS Code find the machine"},
      {"--detach", "", "Open no shell, and print the run's id"}};
  return with_groups(options({"on", "deps", "max_cost"}) + own + job_file() + json(), [](const Option& option) {
    return chooses_machine(option) ||
           is_one_of(option.key, {"source", "exclude", "input", "git", "dockerfile", "docker_arg", "setup", "env",
                                  "env_file", "secret", "port", "max_time", "grace", "boot_timeout", "hold",
                                  "wait_for_capacity", "dry_run", "quiet", "notify"});
  });
}

Commands starting() {
  return {
      {"init",
       "",
       "Look at this project, and write an rrun.yaml for it\n"
       "It finds the training script, the dependencies and any data that git ignores, and says what it chose. It never "
       "replaces an existing file.",
       json(),
       init_command,
       {{"Let rrun find the script", "rrun init"},
        {"Name the command yourself", "rrun init -- python train.py --epochs 3"}},
       true},
      {"launch",
       "",
       "Run a command in a copy of this folder, and bring its results back\n"
       "The job's stdout is rrun's stdout, byte for byte. Its stderr and rrun's own lines go to stderr. Ctrl-C or "
       "SIGTERM cancels the run, and a second one lets that finish in the background. A closed terminal or pipe leaves "
       "the job running.",
       launch_flags(),
       launch_command,
       {{"Try the job on this computer", "rrun launch -- python train.py"},
        {"On your own host, with the project's dependencies",
         "rrun launch --on ssh://gpu-box --deps auto -- python train.py"},
        {"On one EC2 GPU, for at most $5", "rrun launch --on g5.xlarge --deps auto --max-cost 5 -- python train.py"},
        {"Continue from the last run's checkpoints, in the background",
         "rrun launch --on g5.xlarge --resume last --detach -- python train.py"},
        {"Try two learning rates", "rrun launch --matrix lr=1e-5,3e-5 -- python train.py --lr {lr}"}},
       true},
      {"retry", "RUN",
       "Launch a run again from its results, or rerun a sweep's or pipeline's failures\n"
       "A single run gets its old options, today's code and `--resume RUN`. A sweep or a pipeline uses the files of "
       "its launch, and moves what the earlier try left to `.rrun-aside/`.",
       Flags{{"--trial", "N", "Rerun only this trial"}} + options({"notify"}) + following(), retry_command},
      {"dev",
       "",
       "Open a shell on a machine that shares this folder, and parks when idle\n"
       "It reads `rrun.yaml` and leaves out the command. Options apply when the machine is created. Later you can add "
       "`--jupyter` and `--port`, and change the limits or the type when you resume it. `--max-time` counts afresh "
       "from each "
       "resume, and `--max-cost` covers the machine's whole life. It is a single node, and never spot.",
       dev_flags(),
       dev_command,
       {{"Start a machine with JupyterLab", "rrun dev --name lab --on g5.xlarge --deps auto --jupyter"},
        {"Join or resume it later", "rrun dev"},
        {"Park it, and go on with four GPUs", "rrun dev --park && rrun dev --on g5.12xlarge"},
        {"End it", "rrun cancel lab"}}},
  };
}

Commands watching() {
  return {
      {"ls", "",
       "List the newest 50 runs, and all that are not over\nWith `--json` it lists every run. It also lists those that "
       "you launched from other computers and that still have an instance, with the state of that instance.",
       Flags{{"--all", "", "List all runs, with their trials and stages", "-a"}} + shared_store() + json(), ls_command},
      {"show", "RUN",
       "Describe a run, or print the table of a sweep or pipeline\n"
       "A run is *dirty* if a tracked file differs from the commit, or an untracked one was sent. The diff covers up "
       "to 500 text files and 1 MiB, and leaves out files named like `.env`, `*.pem` or `secrets.*`. Secrets, known "
       "tokens, passwords in URLs and variables named like `KEY` or `TOKEN` are masked. rrun cannot know other secrets "
       "that you have typed into your code.",
       Flags{{"--sort", "[-]KEY", "Order trials by a metric, a parameter, time or cost; with - the largest first"},
             {"--all", "", "Also print the job's options, its packages and its uncommitted diff", "-a"}} +
           csv() + json(),
       show_command},
      {"logs", "RUN", "Print a run's output",
       Flags{{"--follow", "", "Go on printing until the job ends", "-f"},
             {"--tail", "N", "Print only the last N lines of each node, trial or stage"}} +
           store() + json(),
       logs_command},
      {"attach", "RUN",
       "Follow a run to its end, and exit with its status\nIt prints all output from the start. Ctrl-C leaves the job "
       "running.",
       Flags{{"--interactive", "", "Return to the stdin or terminal of a job that was launched with -i", "-i"}} +
           following(),
       attach_command},
      {"wait", "RUN", "Like attach, but print nothing", options({"wait_cleanup", "events"}) + json(), wait_command},
      {"top", "RUN",
       "Show a job's metrics, devices, memory, disk and cost as it runs\nIn a pipe, or for a run that is over, it "
       "prints "
       "the newest sample once.",
       json(), top_command},
      {"report", "RUN...",
       "Write an HTML page with a run's timeline, cost and curves, or compare runs\n"
       "A comparison has the curves of up to 50 runs together, and what differed between them. A sweep stands for its "
       "best trial, and a pipeline for its stages.\n"
       "The page is one file that needs no network. It ends with the last 100 lines of output, so read those before "
       "you share it.",
       Flags{{"--out", "FILE", "Where to write it, or - for stdout (default: rrun-results/report-RUN_ID.html)"}} +
           shared_store() + json(),
       report_command},
      {"ssh", "RUN",
       "Open a shell beside a job, in its container and folder\n"
       "The shell has the job's variables and secrets, and ends when the job does. Files that you write into the "
       "folder come back as results. It also works on a kept machine, without the secrets.",
       node(), ssh_command},
      {"exec",
       "RUN",
       "Run a command beside a job\nArguments, stdin, output and exit status pass exactly. Ctrl-C never reaches the "
       "job, and a lost connection gives status 255.",
       node(),
       exec_command,
       {{"Look at the GPUs", "rrun exec last -- nvidia-smi"}},
       true},
      {"forward", "RUN PORT", "Make a job's PORT, or LOCAL:PORT, available on 127.0.0.1 until Ctrl-C", node(),
       forward_command},
  };
}

Commands ending() {
  return {
      {"fetch", "RUN",
       "Collect a parked run's results, or copy those of a running job so far\n"
       "A parked instance is started as a small type where AWS allows that, and terminated afterwards. The job does "
       "not run again. On another computer this needs only your AWS credentials. Of a "
       "dev machine it brings the folder up to date, and never ends the machine.",
       options({"results"}) + store() + place() + following(), fetch_command},
      {"extend",
       "RUN",
       "Give a running job more time, money or disk",
       Flags{{"--max-time", "[+]DURATION|none", "New limit on the running time; with + it adds"},
             {"--max-cost", "[+]USD|none", "New cap on the bill; with + it adds"},
             {"--disk", "[+]SIZE", "New size of the root disk; with + it adds"}} +
           json(),
       extend_command,
       {{"Allow two more hours and $10 more", "rrun extend last --max-time +2h --max-cost +10"}}},
      {"cancel", "RUN",
       "Stop a job, collect its results and end its machine\nA dev machine is parked instead if some of its changes "
       "cannot come back.",
       following(), cancel_command},
      {"down", "[MACHINE]",
       "End a machine at once, and lose any results that are still on it\n"
       "MACHINE is an instance id or a run. On a terminal it asks before results are lost. If the machine belongs to a "
       "sweep or a pipeline, all of that is cancelled. With a controller go all that it has launched and collected.",
       Flags{{"--all", "", "End all of your machines"}, {"--yes", "", "Do not ask before results are lost", "-y"}} +
           place() + options({"wait_cleanup"}) + json(),
       down_command},
      {"gc", "",
       "Finish any clean-up that was interrupted\nIt also clears the caches of sources, here and on SSH hosts. It "
       "leaves these alone, and lists them: live runs, uncollected results, files that were set aside, and instances "
       "that this computer did not launch.",
       Flags{{"--prune-logs", "AGE", "Also delete the logs and set-aside files of runs that ended more than AGE ago"}} +
           place() + json(),
       gc_command},
  };
}

Commands spending() {
  return {
      {"machines", "",
       "List your instances that cost money now\nIt also finds, by their tags, those that you launched from another "
       "computer.",
       Flags{{"--all-owners", "", "List those of everybody in the account"}} + place() + json(), machines_command},
      {"offers",
       "[NEED]",
       "List instance types and prices, or a cluster's partitions and free GPUs\n"
       "NEED is as in `--on`, such as `A100:8`, `gpu:1` or `cpu:16`. The cheapest come first. Prices are cached for a "
       "day, and spot prices for "
       "five minutes. An offer does not promise capacity.",
       options({"region", "profile"}) + all_regions() +
           Flags{{"--spot", "", "Order by the spot price"},
                 {"--on", "CLUSTER", "List this cluster instead, such as slurm://HOST"}} +
           json(),
       offers_command,
       {{"Find the cheapest eight A100s on spot", "rrun offers A100:8 --spot --all-regions"}}},
      {"cost", "",
       "Add up what this computer's runs have cost\nThe figures are estimates from list prices, without discounts or "
       "tax. In CSV, a name that a spreadsheet would take for a formula or a number starts with `'`.",
       Flags{{"--since", "AGE|DATE", "Count only from then on, as in 7d or 2026-01-31"},
             {"--by", "run|name|type|day|owner", "What a row is (default: run)"}} +
           shared_store() + csv() + json(),
       cost_command},
  };
}

Commands backend_tools() {
  Commands commands;
  for (const auto& backend : all_backends()) {
    for (const Tool& tool : backend->tools()) {
      commands.push_back({tool.name, "", tool.help, tool.flags, [run = tool.run](Context& context) {
                            Variables flags;
                            for (const auto& [name, value] : context.invocation().flags) flags[name] = value;
                            print(run(flags));
                            return 0;
                          }});
    }
  }
  return commands;
}

Commands setting_up() {
  const auto is_checked = [](const Option& option) {
    return chooses_machine(option) || is_one_of(option.key, {"launcher", "procs", "nodes"});
  };
  const Commands doctor = {
      {"doctor",
       "",
       "Check that a host or an AWS account is ready for a launch\n"
       "On a host it checks the devices, Docker and the disk. In AWS it checks credentials, the clock, the type, the "
       "network, permissions and the quota, though not how much of the quota is in use. It creates nothing, and exits "
       "with 125 if a check fails. With no target it checks this computer, and AWS if you have credentials.",
       with_groups(options({"on"}) + job_file() + json(), is_checked),
       doctor_command,
       {{"Check a host", "rrun doctor --on ssh://gpu-box"}, {"Check your account", "rrun doctor --on g5.xlarge"}},
       true},
      {"setup",
       "CLOUD",
       "Create the roles and the bucket that --controller ec2 and --store auto need\n"
       "CLOUD is `aws`. It says what it will do, and asks first. It needs the AWS CLI, can be repeated, and serves all "
       "users of the account. Nothing else needs it.",
       Flags{{"--expire", "DAYS", "Have the bucket delete each file after this many days (default: 30)"},
             {"--template", "", "Only print it all as a CloudFormation template, for an administrator"},
             {"--remove", "", "Delete the roles, and the bucket if it is empty"},
             {"--yes", "", "Do not ask", "-y"},
             {"--region", "REGION", "Where the bucket is (default: yours)"}} +
           options({"profile"}),
       setup_command,
       {{"Set your account up", "rrun setup aws"},
        {"If you may not make roles", "rrun setup aws --template > rrun.json"}}}};
  return doctor + backend_tools() +
         Commands{
             {"completion", "SHELL", "Print the completion script for bash, zsh or fish", {}, completion_command},
             {"schema", "", "Print the JSON Schema of rrun.yaml", {}, schema_command},
             {"manual", "", "Print the man page\nRead it with `rrun manual | man -l -`.",
              Flags{{"--json", "", "Print its tables as JSON instead"}}, manual_command},
         };
}

Commands under(const std::string& heading, Commands commands) {
  for (CommandSpec& command : commands) command.group = heading;
  return commands;
}

}  // namespace

Flag flag_of(const Option& option) {
  return {option.flag(), option.placeholder, option.help, option.key == "interactive" ? "-i" : "",
          option.group,  option.repeats()};
}

const std::vector<CommandSpec>& all_commands() {
  static const Commands kCommands = under("Start a job", starting()) + under("Watch it", watching()) +
                                    under("Collect and stop", ending()) + under("Money", spending()) +
                                    under("Set-up", setting_up());
  return kCommands;
}

}  // namespace rrun::cli
