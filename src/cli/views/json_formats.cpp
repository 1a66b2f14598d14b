#include "cli/views/json_fields.hpp"

namespace rrun::cli {

std::vector<JsonFormat> json_formats() {
  return {
      {"Run",
       "`launch`, `show`, `attach`, `wait`, `cancel`, `fetch`, `extend`, `retry` and `dev` print a run. `ls` and "
       "`down` print an array of runs. Except in `ls`, a sweep also has `trials` and a pipeline has `stages`. `dev` "
       "adds `jupyter_url` and `ssh_name`.",
       meanings_of(run_fields())},
      {"Metrics",
       "Except in `ls`, `down`, `dev` and events, a run has these too. `top`, and each of its samples, has the first "
       "three.",
       {{"metrics", "The last value of each metric, unless that is NaN or infinite"},
        {"step", "How far the job has come, in steps or else in epochs"},
        {"curves", "For each metric its `axis`, and up to 200 `points`, each a step and a value"},
        {"ranked_by",
         "With trials that can be ranked: the `name` of that metric, and whether `min` or `max` is `better`"}}},
      {"Instance", "This is the `instance` of a run or a plan.", meanings_of(instance_fields())},
      {"Trial or stage", "This is an item of `trials` or `stages`.", meanings_of(member_fields())},
      {"Plan",
       "`launch --dry-run` prints a plan. That of a sweep or a pipeline has `trials` or `stages` in place of what only "
       "a single run has.",
       meanings_of(plan_fields())},
      {"Machine", "`machines` prints an array of these.", meanings_of(machine_fields())},
      {"Offer", "`offers` prints an array of these.", meanings_of(offer_fields())},
      {"Cost", "`cost` prints an array of these. `--csv` has the same columns.", meanings_of(cost_fields())},
      {"Check", "`doctor` prints an array of these.", meanings_of(check_fields())},
      {"Sample",
       "`top` prints the run's `id`, `name`, `state`, `seconds`, `cost_usd` and `hourly_usd`, and in `samples` the "
       "newest sample of each node, trial or stage. All samples are also lines of `runs/RUN_ID/samples.jsonl` in the "
       "state folder.",
       {{"time", "Unix time, by the machine's clock"},
        {"seconds", "The time since the sample before"},
        {"cpus", "How many processors the machine has"},
        {"cpu_percent", "Their mean load over that time"},
        {"memory_used_bytes", "Memory in use, without the caches that the kernel can drop"},
        {"memory_total_bytes", "All memory"},
        {"disk_used_bytes", "Space in use on the file system of the job's folder"},
        {"disk_total_bytes", "Its size"},
        {"devices", "Each with `index`, `busy_percent`, `memory_used_mib` and `memory_total_mib`"},
        {"job_devices", "The indices of those that the job was given"},
        {"run", "In `top`, the run that it is from"},
        {"age_seconds", "In `top`, how old it is"}}},
      {"Event",
       "`--events FILE` gets one of these on each line.",
       {{"type", "`created`, `begin`, `progress`, `end`, `note`, `warning`, `error`, `detached`, `finished` or `plan`"},
        {"time", "Unix time"},
        {"run", "The run's id, once there is one"},
        {"record", "With `created`, `detached` and `finished`, the [run](#run)"},
        {"plan", "With `plan`, the [plan](#plan)"},
        {"phase",
         "With `begin`, `progress` and `end`: `launch`, `connect`, `upload`, `data`, `pull`, `run`, `collect` or "
         "`release`"},
        {"message", "The text that the terminal shows"},
        {"cure", "With `error`, what to do"},
        {"seconds", "With `end`, how long the phase took"},
        {"done", "With `progress`, how much is done"},
        {"total", "With `progress`, how much there is"},
        {"unit", "With `progress`, `bytes` or `steps`"},
        {"stdout_bytes", "How much the job had written to stdout by then"},
        {"stderr_bytes", "How much it had written to stderr"}}},
      {"Notice",
       "`--notify` posts one of these to an address that is not Slack's, Discord's or ntfy's.",
       {{"event",
         "`ended`, `diverged`, `near_limit`, `reclaimed`, `waiting` for your computer, `parked`, or for a spot "
         "instance that "
         "nobody has collected from, `terminated`"},
        {"run", "The id of the run, sweep or pipeline"},
        {"name", "Its name"},
        {"state", "As for a [run](#run)"},
        {"exit_code", "The job's own status, if it has ended by itself"},
        {"cost_usd", "The estimated bill so far"},
        {"metrics", "The last value of each metric"},
        {"next", "The command to type next"},
        {"text", "All of that in words"}}},
      {"Other commands",
       "",
       {{"logs", "`id`, `stdout` and `stderr`, with up to 64 MiB each. Bytes that are not UTF-8 are replaced"},
        {"gc", "The arrays `cleaned`, `kept` and `failed`, whose items have `id` and `what`"},
        {"init", "The `path` of the file that it wrote"},
        {"report", "The data that the page draws"},
        {"manual", "The tables that this reference is made from"}}}};
}

}  // namespace rrun::cli
