#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/views/json_views.hpp"
#include "request/job_file.hpp"

namespace rrun::cli {
namespace {

constexpr const char* kTemplate =
    R"(# `rrun launch` runs this job. Every option of `rrun launch --help` is a key here, with _ for -; flags win.
command: [python3, {script}]

# local, ssh://[USER@]HOST[:PORT], or an EC2 type such as g5.xlarge
on: local

# Shell lines that run first. The files that they make are not results.
{setup}

# image: pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime
# env:
#   WANDB_MODE: offline
# secret: [HF_TOKEN]
# output: [checkpoints]
# max_time: 4h
# max_cost: 20
)";

std::string likely_script() {
  for (const char* name : {"train.py", "main.py", "run.py"}) {
    if (path_exists(name)) return name;
  }
  return "train.py";
}

}  // namespace

int init_command(Context& context) {
  const fs::path path = fs::current_path() / kDefaultJobFile;
  if (path_exists(path))
    throw Error(fmt::format("{} exists already", kDefaultJobFile), "Edit it, or move it away first.");
  // Commented out, since on `local` it would install into the user's own Python.
  const std::string setup = path_exists("requirements.txt") ? "# setup: pip install -r requirements.txt"
                                                            : "# setup: pip install transformers";
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) throw_errno("write", path.native());
  write_all(file.get(),
            fmt::format(fmt::runtime(kTemplate), fmt::arg("script", likely_script()), fmt::arg("setup", setup)),
            path.native());
  print(context.wants_json() ? path_json(path)
                             : fmt::format("Wrote {}. Check its command, then: rrun launch\n", kDefaultJobFile));
  if (path_exists(Home::from_environment().ledger())) context.ledger();
  return 0;
}

}  // namespace rrun::cli
