#include "job/input.hpp"
#include "request/option_groups.hpp"

namespace rrun::option_groups {

std::vector<Option> files_to_send() {
  return {
      {"source", kSingle, "DIR",
       "Folder to send, without the files that git ignores (default: .)\n"
       "Submodules and nested repositories are included, and the folder need not be a repository. Modes, times, empty "
       "folders and symbolic links are preserved. `.git`, result folders and the `--env-file` are never sent. Your "
       "home folder and `/` are sent only if this option names them.\n"
       "Files of up to 16 MiB are captured at launch, so you can go on editing. A larger file must not change until it "
       "has been sent.",
       [](R r, S s) {
         r.job.source = local_path(s);
         r.no_source = false;
       }},
      {"no_source", kSwitch, "", "Send no folder", [](R r, S s) { r.no_source = checked::boolean(s.value); }},
      {"no_source_cache", kSwitch, "",
       "Leave no copy of the folder on an SSH host\n"
       "Otherwise the host keeps what was sent, so that the next launch sends only what has changed. Only you can read "
       "the "
       "copies. They take at most 2 GiB, and the end of any run there removes those that were not used for a week. "
       "`rrun gc` removes all. Other targets keep none.",
       [](R r, S s) { r.job.declines_source_cache = checked::boolean(s.value); }},
      {"exclude", kList, "PATTERN",
       "Leave out the files that match this .gitignore pattern\n"
       "It wins over `.rrunignore`, which wins over `.gitignore`. Both also apply to tracked files, and `!data/` "
       "brings an ignored folder back.",
       [](R r, S s) { r.job.excludes.push_back(checked::not_empty(s.value)); }},
      {"input", kPairs, "NAME=PLACE",
       "Put data at $RRUN_INPUT_NAME, from PATH, host:PATH, s3://BUCKET/PREFIX or run:RUN\n"
       "In a container an input is read-only. Without one, a write changes the machine's copy: rrun warns, and brings "
       "those files back in `input-changes/NAME/`.\n"
       "A `host:` path is not copied, nor is an input on `local` that has over 1 GiB, over 10,000 files or links that "
       "lead out of it. A write there changes the original, and rrun warns if five seconds of looking find it.",
       [](R r, S s) {
         const std::string input = checked_input(s.value, s.folder);
         std::erase_if(r.job.inputs,
                       [&](auto& earlier) { return parse_input(earlier).name == parse_input(input).name; });
         r.job.inputs.push_back(input);
       }},
      {"resume", kSingle, "RUN",
       "Start with the results of that run in the job's folder\n"
       "That run must be over, with its results on this computer; `rrun wait RUN` gets it there. Its results never "
       "change. The new run's results are the old ones with what the job adds, changes and deletes, so you can delete "
       "the old folder afterwards.\n"
       "A result wins over a file of your folder, unless you have changed that file since the earlier launch. Every "
       "node gets the files of all earlier nodes, and every trial starts from the same files. You can resume a trial "
       "or a stage; for a whole sweep or pipeline, use `rrun retry`.",
       [](R r, S s) { r.job.resume = checked::not_empty(s.value); }},
      {"git", kSwitch, "",
       "Let the job ask git for its commit, status and diff\n"
       "The job gets a small repository in which `git rev-parse`, `describe`, `status` and `diff` answer as they do "
       "here. It has no history, so `git log`, `HEAD~1` and `git commit` do not work. A changed submodule, or a "
       "changed file that is not sent, shows as staged.",
       [](R r, S s) { r.job.git = checked::boolean(s.value); }},
  };
}

std::vector<Option> results() {
  return {
      {"output", kList, "PATH",
       "Bring back only this path or glob (default: all that the job made or changed)\n"
       "Examples are `ckpt`, `*.pt` and `**/*.json`. If one matches nothing, rrun warns and brings back all that "
       "changed. Virtual environments and caches such as `__pycache__` stay behind unless this option names them.",
       [](R r, S s) { r.job.outputs.push_back(checked::output_path(s.value)); }},
      {"results", kSingle, "DIR",
       "Where results go on this computer (default: rrun-results/RUN_ID)\n"
       "An older file of the same name moves to `.rrun-aside/RUN_ID/replaced/` in that folder. If you changed it after "
       "the launch it stays, and the result is put beside it as `NAME.rrun-RUN_ID`.\n"
       "In a sweep, `--results 'out/{lr}'` gives each value a folder.",
       [](R r, S s) { r.job.results = local_path(s); }},
      {"mirror", kSingle, "DURATION|off",
       "Copy results this often while the job runs (default: 1m with --spot, --store or a Capacity Block, else off)\n"
       "A file waits while a process is writing it, and so does the rest of its checkpoint. A log file that stays open "
       "therefore comes only at the end. When the job deletes an old checkpoint, your copy goes once the next one has "
       "arrived.",
       [](R r, S s) {
         r.job.mirror = checked::limit(s.value);
         r.job.declines_mirror = !is_finite(r.job.mirror);
       }},
      {"checkpoint", kList, "PATTERN",
       "Copy and restore each matching file or folder as a whole (default: guessed from names)\n"
       "It takes the patterns of `--output`. A checkpoint is copied even if `--output` does not name it, until the job "
       "has succeeded.\n"
       "Without this option, a folder counts as a checkpoint if its name is a number, or has one beside `ckpt`, "
       "`checkpoint`, `step`, `epoch`, `iter` or `snapshot`. A guess can delay a copy or keep a file from being "
       "restored, but never deletes one.",
       [](R r, S s) { r.job.checkpoints.push_back(checked::output_path(s.value)); }},
      {"store", kSingle, "S3_URL|auto",
       "Have the machine save logs and results to S3, even while this computer is off\n"
       "`auto` is the bucket that `rrun setup aws` made, and gives an instance the role for it. "
       "The machine copies them to `PREFIX/RUN_ID/` at every `--mirror` and at the end. The job does not start if a "
       "test write fails. If a later copy fails, rrun warns and the machine keeps trying.",
       [](R r, S s) { r.job.store = s.value == kOwnStore ? s.value : checked_s3_url(s.value); }},
  };
}

}  // namespace rrun::option_groups
