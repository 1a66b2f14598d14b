#include "base/codec.hpp"
#include "cli/command_table.hpp"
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
The job's own (128+N if a signal killed it); 124 if a limit ended it; 125 if rrun failed or was misused;
130 if it was cancelled.
.SH ENVIRONMENT
.TP
.B RRUN_HOME
Where state is kept (default: $XDG_STATE_HOME/rrun, else ~/.local/state/rrun).
.TP
.B RRUN_OWNER
The owner tag of what is created in AWS (default: the caller's identity).
.TP
.B RRUN_PUBLIC_IP_URL
Where this computer's public address is looked up.
.PP
Credentials, region and endpoints are read as the AWS CLI reads them.
)";

std::string roff(const std::string& text) { return "\\&" + replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"); }

// rrun takes every scalar as text, whatever type an editor's YAML reader gives it.
OrderedJson schema_of(Option::Shape shape, const std::string& help) {
  OrderedJson types = {"string", "number", "boolean", "null"};
  OrderedJson schema = {{"description", help}, {"type", types}};
  if (shape == Option::Shape::kSwitch) {
    schema["type"] = {"boolean", "string", "null"};
    schema["enum"] = {true, false, "yes", "no", "on", "off", nullptr};
  }
  if (shape == Option::Shape::kList || shape == Option::Shape::kPairs) {
    schema["type"].push_back("array");
    schema["items"] = {{"type", types}};
  }
  if (shape == Option::Shape::kPairs) {
    schema["type"].push_back("object");
    schema["additionalProperties"] = {{"type", types}};
  }
  return schema;
}

}  // namespace

std::string overview() {
  std::string text =
      "rrun runs a folder's training job on another machine as if it ran here.\n\n"
      "  rrun launch --on g5.xlarge -- python train.py --epochs 3\n\nCommands:\n";
  for (const CommandSpec& command : all_commands())
    text += fmt::format("  {:<18}{}\n", command.name + " " + command.operand, command.summary);
  return text +
         "\nRUN is an id, the start of one, a name, or `last`. `rrun COMMAND --help` lists a command's options.\n";
}

int manual_command(Context& /*context*/) {
  std::string commands;
  for (const CommandSpec& command : all_commands()) {
    commands += fmt::format(".SS \"rrun {} {}\"\n{}\n", command.name, command.operand, roff(command.summary));
    for (const Flag& flag : command.flags) {
      const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + ", " + flag.name;
      commands += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(names), roff(flag.placeholder), roff(flag.help));
    }
  }
  print(fmt::format(fmt::runtime(kPage), RRUN_VERSION, commands));
  return 0;
}

int schema_command(Context& /*context*/) {
  OrderedJson keys = {
      {kCommandKey, schema_of(Option::Shape::kList, "Words to run without a shell, or one line for sh -c")}};
  OrderedJson dashed_keys;  // accepted, but not offered by editors
  for (const Option& option : all_options()) {
    if (contains(option.key, "_"))
      dashed_keys["^" + option.flag().substr(2) + "$"]["$ref"] = "#/properties/" + option.key;
    keys[option.key] = schema_of(option.key == "setup" ? Option::Shape::kList : option.shape, option.help);
  }
  keys["params"]["additionalProperties"] = schema_of(Option::Shape::kList, "The flag's value or values; true for none");
  keys["matrix"]["additionalProperties"] = schema_of(Option::Shape::kList, "The values to try");
  keys[std::string(kStagesKey)] = {
      {"description", "Jobs to run one after another, each with a name and any of these keys"},
      {"type", {"array", "null"}},
      {"items", {{"allOf", OrderedJson::array({{{"$ref", "#"}}})}, {"required", {"name"}}}}};
  const OrderedJson schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                              {"title", "rrun.yaml"},
                              {"description", "A job for Remote Runner"},
                              {"type", {"object", "null"}},
                              {"additionalProperties", false},
                              {"properties", keys},
                              {"patternProperties", dashed_keys}};
  print(to_json_text(schema, 2) + "\n");
  return 0;
}

}  // namespace rrun::cli
