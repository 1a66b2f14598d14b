#pragma once

#include "agent/state/run_folder.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace rrun::agent {

// The command that starts the job on this node under the launcher that `variables` name, with the files that it needs.
// Every engine starts `rrun-agent rank`, and the user's words go around it in a variable, so that none can change them.
Command launcher_command(const RunFolder& folder, const Words& command, Variables variables);

// Takes the place of ssh and sshd for mpirun, so that no image needs either. The daemon that mpirun starts on another
// node is a child of that node's job, and so has its container, its variables and what --setup did.

// As mpirun calls ssh: options, the host, and the words of a shell command.
int call_node(const Words& arguments);

// The job of every node but the first: runs what mpirun sends, until the job is stopped.
int await_mpirun(const RunFolder& folder);

}  // namespace rrun::agent
