#include "base/version.hpp"
#include "cli/command_table.hpp"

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

}  // namespace

int manual_command(Context& /*context*/) {
  std::string commands;
  for (const CommandSpec& command : all_commands()) {
    commands += fmt::format(".SS \"rrun {} {}\"\n{}\n", command.name, command.operand, roff(command.summary));
    for (const Flag& flag : command.flags) {
      const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + ", " + flag.name;
      commands += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(names), roff(flag.placeholder), roff(flag.help));
    }
  }
  print(fmt::format(fmt::runtime(kPage), version(), commands));
  return 0;
}

}  // namespace rrun::cli
