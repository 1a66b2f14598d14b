// rrun-agent, the program that rrun sends to a machine. Its roles, each a process of its own:
//
//   serve    answers one connection from rrun          keep     owns the job: spools its output, enforces the terms
//   init     the job's parent, bare or in a container  begin    notes the folder's state, then becomes the command
//   install  puts a fresh copy in place                reclaim  hands files that root wrote to the user
//   rank     what a launcher starts for each rank      call-node, await-mpirun  stand in for ssh and sshd under mpirun
//   reside   a kept container's first process          enter, join  run `rrun ssh` and `rrun exec`, outside and inside
//   dev      the job of a dev machine                  hold     the job of a sweep's instance: it only waits
//   tool     stands in for uv until it is fetched      variables  prints those of a login
//   node     what a Slurm job runs on each of its nodes: it starts a keeper there

#include <unistd.h>

#include "agent/container/warm_container.hpp"
#include "agent/deps/tools.hpp"
#include "agent/files/results.hpp"
#include "agent/job/dev_job.hpp"
#include "agent/job/exec_session.hpp"
#include "agent/job/init.hpp"
#include "agent/keep/keeper.hpp"
#include "agent/ranks/launchers.hpp"
#include "agent/ranks/rank.hpp"
#include "agent/serve/serve.hpp"
#include "agent/slurm/node.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/signals.hpp"
#include "base/system.hpp"

namespace rrun::agent {
namespace {

void install(const fs::path& upload, const fs::path& place, const std::string& hash) {
  if (content_hash(read_file(upload, kGiB)) != hash) throw Error("the agent arrived damaged");
  fs::rename(upload, place);
}

int print_variables() {
  for (const auto& [name, value] : current_environment())
    write_all(STDOUT_FILENO, fmt::format("{}={}{}", name, value, '\0'), "stdout");
  return 0;
}

int play_role(const Words& words) {
  const std::string role = words.size() > 2 ? words[1] : "";
  if (role == "serve") return serve(words[2]);
  if (role == "keep") return keep(RunFolder{words[2]});
  if (role == "node") return slurm::run_on_node({words.begin() + 2, words.end()});
  if (role == "init") return init(RunFolder{words[2]});
  if (role == "begin") return begin(RunFolder{words[2]}, Words(words.begin() + 3, words.end()));
  if (role == "rank") return run_rank(RunFolder{words[2]});
  if (role == "call-node") return call_node({words.begin() + 2, words.end()});
  if (role == "await-mpirun") return await_mpirun(RunFolder{words[2]});
  if (role == "reside") return warm_container::keep_container_warm(RunFolder{words[2]});
  if (role == "enter") return exec_outside(RunFolder{words[2]}, words.at(3));
  if (role == "join") return exec_inside(RunFolder{words[2]}, words.at(3), words.at(4));
  if (role == "dev") return run_dev_job(RunFolder{words[2]});
  if (role == "tool") return run_tool(RunFolder{words[2]}, words.at(3), {words.begin() + 4, words.end()});
  if (role == "variables") return print_variables();
  if (role == "hold") return ::pause();
  if (role == "reclaim") return chown_back(RunFolder{words[2]}) ? 0 : 1;
  if (role != "install" || words.size() != 4) throw Error("this program is started by rrun, not by hand");
  install(words[0], words[2], words[3]);
  return 0;
}

}  // namespace
}  // namespace rrun::agent

int main(int argc, char** argv) try {
  rrun::prepare_standard_streams();
  rrun::keep_freed_memory();
  return rrun::agent::play_role({argv, argv + argc});
} catch (const std::exception& error) {
  const std::string line = std::string("rrun-agent: ") + error.what() + "\n";
  return ::write(STDERR_FILENO, line.data(), line.size()) < 0 ? 126 : 125;
}
