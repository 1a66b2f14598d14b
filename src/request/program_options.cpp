#include "job/command.hpp"
#include "request/option_groups.hpp"

namespace rrun::option_groups {

std::vector<Option> environment() {
  return {
      {"deps", kSingle, "auto|none|FILE",
       "Install the project's dependencies, and run in that environment (default: none)\n"
       "`auto` takes the first of: the PEP 723 header of the command's script, `uv.lock`, `pixi.lock`, `poetry.lock`, "
       "`environment.yml`, `pixi.toml`, a `pyproject.toml` with dependencies, and `requirements.txt`.\n"
       "It installs the default groups and no extras, or pixi's default environment. For others, leave this option out "
       "and use `uv run --extra NAME` as the command. Installing counts towards `--max-time`, and if it fails, its "
       "status is the job's.",
       [](R r, S s) {
         r.job.deps = is_one_of(s.value, {"auto", "none"}) ? s.value : checked::file(s.value, s.folder);
       }},
      {"setup", kSingle, "SCRIPT",
       "Shell lines to run before the command\n"
       "They run in the job's folder and container, after `--deps`, in bash if it exists and otherwise in sh. They "
       "have what your login sets, so `conda activate` and `module load` work. The first failure ends the job, as "
       "under `set -e`.\n"
       "The command inherits their variables and current folder. Their output goes to stderr, their time counts "
       "towards `--max-time`, and the files that they make are not results. To run a command with your login's PATH, "
       "give `--setup true`.",
       [](R r, S s) { r.job.setup = s.value; }},
      {"image", kSingle, "IMAGE|auto|none",
       "Container to run in; auto picks PyTorch for the machine's devices (default: auto on EC2 and k8s, else none)\n"
       "On an NVIDIA type, a job with `--deps` gets none by default, unless it has other options for Docker.\n"
       "The folder is at `/rrun/work`. The container runs as root, with the host's network and shared memory, unless a "
       "`--docker-arg` says otherwise. The image needs no shell or Python, and is not pulled again if the machine has "
       "it.\n"
       "If the registry wants a login, rrun sends yours for that one pull and never leaves it on the machine's disk. "
       "It comes from `docker login` on this computer, or for ECR from your AWS credentials.",
       [](R r, S s) {
         r.job.image = checked::image(s.value, s.folder);
         r.job.dockerfile.clear();
       }},
      {"dockerfile", kSingle, "FILE",
       "Build this Dockerfile on the machine, and run in the image\n"
       "The context is the folder as rrun sends it. Docker's cache and `.dockerignore` apply. Building is a part of "
       "start-up, so a long build needs a larger `--boot-timeout`. It takes no build arguments or build secrets, and "
       "only the first `FROM` gets your registry login.",
       [](R r, S s) {
         r.job.dockerfile = checked::file(s.value, s.folder);
         r.job.image.clear();
       }},
      {"entrypoint", kSwitch, "",
       "Use the image's ENTRYPOINT and USER (default: only with --dockerfile)\n"
       "With no command, the image's `CMD` runs, followed by the params. The job starts in its own folder and not in "
       "`WORKDIR`, so that its files come back. `--deps` and `--setup` run before the entry point.",
       [](R r, S s) { r.job.entrypoint = checked::boolean(s.value); }},
      {"docker_arg", kList, "ARG", "Add an argument to docker run",
       [](R r, S s) { r.job.docker_args.push_back(s.value); }},
      {"runtime_args", kSingle, "ARGS",
       "Replace the Docker arguments that give the container its devices\n"
       "The text is split into words as a shell would split it, and nothing is expanded.",
       [](R r, S s) { r.job.runtime_args = shell_join(shell_split(s.value)); }},
  };
}

std::vector<Option> arguments_and_variables() {
  return {
      {"params", kPairs, "NAME[=VALUE]",
       "Add --NAME VALUE to the command\n"
       "- `--params lr=3e-5`, or `lr: 3e-5` in the job file, adds `--lr 3e-5`. A negative number is joined to its "
       "flag, as in `--shift=-1`.\n"
       "- `--params fp16`, or `fp16: true`, adds `--fp16`.\n"
       "- `--params '!fp16'`, `fp16: false` or `fp16: null` adds nothing. Put `\"false\"` in quotes to pass that "
       "word.\n"
       "- `--params dims=1 --params dims+=2`, or `dims: [1, 2]`, adds `--dims 1 2`.\n"
       "If the command is one string, the params follow its last command. Where they would reach no program, as after "
       "`done` or `sh -c LINE`, the launch is refused. To pass them on, write `sh -c 'python train.py \"$@\"' sh`.",
       [](R r, S s) { r.job.params.push_back(checked_param(s.value)); }},
      {"params_style", kSingle, "flags|hydra",
       "Pass params as --NAME VALUE (default), or as Hydra's NAME=VALUE\n"
       "With `hydra`, a switch becomes `fp16=true` or `fp16=false`, and a list becomes `dims=[1,2]`.",
       [](R r, S s) {
         checked::require(is_one_of(s.value, {"flags", "hydra"}), s.value, "a style of params",
                          "Write flags or hydra.");
         r.job.hydra_params = s.value == "hydra";
       }},
      {"env", kPairs, "NAME[=VALUE]",
       "Set a variable; NAME alone passes on its value here\n"
       "The value is saved with the run, so use `--secret` for tokens. A job on `local` also inherits your whole "
       "environment.",
       [](R r, S s) { r.job.env.push_back(checked::variable(s.value)); }},
      {"secret", kList, "NAME",
       "Pass on a variable without saving or showing its value\n"
       "The value travels through pipes, and rrun puts it in no file, log, tag or argument list. What the job itself "
       "prints is logged as it is. `--secret HF_TOKEN` also finds the token that `hf auth login` has saved.",
       [](R r, S s) { r.job.secrets.push_back(checked::secret_name(s.value)); }},
      {"env_file", kSingle, "FILE",
       "Set variables from a .env file, and treat them as secrets\n"
       "The file is read as python-dotenv and Docker Compose read it, with comments, `export` and quotes, except that "
       "`$` is never expanded. Double quotes take the usual backslash escapes. In single quotes only `\\'` is an "
       "escape. A name alone passes on its value here.",
       [](R r, S s) { r.job.env_file = local_path(s); }},
  };
}

}  // namespace rrun::option_groups
