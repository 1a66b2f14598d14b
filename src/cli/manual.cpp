#include "base/codec.hpp"
#include "cli/command_table.hpp"
#include "cli/views/json_views.hpp"
#include "request/options.hpp"

namespace rrun::cli {
namespace {

constexpr const char* kPage = R"(.TH RRUN 1 "" "rrun {}"
.SH NAME
rrun \- run a folder's training job on another machine
.SH SYNOPSIS
.B rrun launch
[\fIOPTIONS\fR] \-\- \fICOMMAND\fR...
.br
.B rrun
\fICOMMAND\fR [\fIRUN\fR] [\fIOPTIONS\fR]
.SH DESCRIPTION
rrun sends a folder to EC2, an SSH host or this computer, runs a command in it, streams the output,
brings the results back, reports time and cost, and leaves nothing running.
Every option of \fBlaunch\fR is also a key of \fIrrun.yaml\fR, with _ for \-.
\fIRUN\fR is an id, the start of one, a name, or \fBlast\fR.
.SH COMMANDS
{}.SH EXIT STATUS
{}.SH ENVIRONMENT
{}.SH THE JOB'S ENVIRONMENT
{})";

Meanings exit_statuses() {
  return {{"the job's own", "128+N if signal N killed it, and 127 or 126 if the command could not be found or run"},
          {std::to_string(kExitLimit), "A limit ended the job"},
          {std::to_string(kExitFailure), "rrun failed or was misused, or the machine was lost"},
          {std::to_string(kExitCancelled), "The run was cancelled"}};
}

Meanings own_variables() {
  return {{"RRUN_HOME", "The state folder (default: `$XDG_STATE_HOME/rrun`, else `~/.local/state/rrun`)"},
          {"XDG_CONFIG_HOME", "The folder that holds `rrun/config.yaml` (default: `~/.config`)"},
          {"RRUN_OWNER", "Whose instances and pods these are (default: your ARN, or your name in the cluster)"},
          {"RRUN_KUBECTL_IMAGE", "The image of `--controller k8s` (default: `alpine/kubectl`)"},
          {"RRUN_PUBLIC_IP_URL", "Where your public address is looked up (default: checkip.amazonaws.com)"},
          {"RRUN_CLAIMS_DIR", "On a host, where runs note which devices they use (default: `/tmp/rrun-devices`)"},
          {"RRUN_CACHE_LIMIT",
           "With `--env`, the size of the machine's cache of environments (default: a quarter of its disk, and at most "
           "50G)"},
          {"RRUN_MICROMAMBA_URL", "With `--env`, where the machine fetches micromamba (default: its makers' release)"},
          {"AWS_ENDPOINT_URL",
           "Another address for AWS. `AWS_ENDPOINT_URL_<SERVICE>` wins over it, and it wins over the profile's"},
          {"AWS_CA_BUNDLE", "Certificates to trust for AWS (default: the profile's `ca_bundle`, else the system's)"},
          {"HTTPS_PROXY", "A proxy for AWS's API, with `NO_PROXY` for exceptions. SSH does not use it"},
          {"NO_COLOR", "Turns colour off"}};
}

Meanings job_variables() {
  return {{"RRUN_RUN_ID", "The run's id"},
          {"RRUN_ATTEMPT", "1 at first, and one more after each relaunch"},
          {"RRUN_SCRATCH", "An empty folder whose files do not come back"},
          {"RRUN_INPUT_NAME", "The path of the input NAME"},
          {"RRUN_ACCELERATOR", "`nvidia`, `gaudi`, `neuron`, `amd` or `none`"},
          {"RRUN_NUM_DEVICES", "How many devices the job has on this node"},
          {"RRUN_NODE_RANK", "The number of this node, from 0"},
          {"RRUN_NUM_NODES", "How many nodes the job has"},
          {"RRUN_NODE_IPS", "Their addresses, with commas between them"},
          {"RRUN_BEST_NAME", "After a stage with a matrix, the value of NAME in its best trial"},
          {"RRUN_ENVIRONMENT", "With `--deps`, the folder that holds the environment"},
          {"RRUN_VENDOR_PACKAGES",
           "With the default Gaudi image, the optimum-habana release that fits it, for `pip install`"},
          {"PYTHONUNBUFFERED", "1 unless you set it, so that prints show at once"},
          {"PT_HPU_LAZY_MODE", "On Gaudi, 1 unless you set it"}};
}

std::string roff(const std::string& text) {
  const std::string escaped = replace_all(replace_all(replace_all(text, "`", ""), "\\", "\\e"), "-", "\\-");
  return "\\&" + replace_all(escaped, "\n", "\n.sp\n\\&");
}

std::string roff_list(const Meanings& meanings) {
  std::string text;
  for (const auto& [name, meaning] : meanings) text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(name), roff(meaning));
  return text;
}

std::string man_page() {
  std::string commands;
  Words explained;  // the details of an option stand under the first command that has it
  for (const CommandSpec& command : all_commands()) {
    commands += fmt::format(".SS \"rrun {} {}\"\n{}\n", command.name, command.operand, roff(command.help));
    for (const Flag& flag : command.flags) {
      const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + ", " + flag.name;
      commands += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(names), roff(flag.placeholder),
                              roff(has(explained, flag.help) ? summary_of(flag.help) : flag.help));
      add_once(explained, flag.help);
    }
  }
  return fmt::format(fmt::runtime(kPage), RRUN_VERSION, commands, roff_list(exit_statuses()),
                     roff_list(own_variables()), roff_list(job_variables()));
}

OrderedJson meanings_object(const Meanings& meanings) {
  OrderedJson object;
  for (const auto& [name, meaning] : meanings) object[name] = meaning;
  return object;
}

OrderedJson flag_object(const Flag& flag) {
  return {{"name", flag.name},      {"short_name", flag.short_name},    {"value", flag.placeholder},
          {"group", flag.group},    {"summary", summary_of(flag.help)}, {"details", details_of(flag.help)},
          {"repeats", flag.repeats}};
}

OrderedJson command_object(const CommandSpec& command) {
  const auto example_object = [](const Example& example) -> OrderedJson {
    return {{"purpose", example.purpose}, {"line", example.line}};
  };
  return {{"name", command.name},
          {"group", command.group},
          {"usage", usage_of(command)},
          {"summary", summary_of(command.help)},
          {"details", details_of(command.help)},
          {"flags", each_of(command.flags, flag_object)},
          {"examples", each_of(command.examples, example_object)}};
}

OrderedJson tables() {
  const auto format_object = [](const JsonFormat& format) -> OrderedJson {
    return {{"name", format.name}, {"details", format.details}, {"fields", meanings_object(format.fields)}};
  };
  return {{"commands", each_of(all_commands(), command_object)},
          {"options", each_of(each_of(all_options(), flag_of), flag_object)},
          {"exit_statuses", meanings_object(exit_statuses())},
          {"variables", meanings_object(own_variables())},
          {"job_variables", meanings_object(job_variables())},
          {"json", each_of(json_formats(), format_object)}};
}

}  // namespace

int manual_command(Context& context) {
  print(context.wants_json() ? to_json_text(tables(), 2) + "\n" : man_page());
  return 0;
}

}  // namespace rrun::cli
