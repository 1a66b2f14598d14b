#include "cli/views/what_ran.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/command.hpp"
#include "request/options.hpp"

namespace rrun::cli {
namespace {

// --env is not meant for secrets, but is used for them.
std::string without_secret_value(const std::string& variable) {
  const std::string name = split_assignment(variable).name;
  const Words parts = split(to_upper(name), '_');
  const bool is_secret = std::ranges::any_of(parts, [](const std::string& part) {
    return is_one_of(part, {"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "CREDENTIALS", "AUTH"});
  });
  return is_secret && contains(variable, "=") ? name + "=****" : variable;
}

class JobFile {
 public:
  void add(const std::string& key, const std::string& text) {
    if (!text.empty()) keys_[key] = mask_secrets(text);
  }
  void add(const std::string& key, const Words& list) {
    if (!list.empty()) keys_[key] = each_of(list, mask_secrets);
  }
  void add(const std::string& key, Seconds span) {
    if (is_finite(span) && span > 0s) keys_[key] = fmt::format("{}s", span.count());
  }
  void add_if(bool is_set, const std::string& key, const OrderedJson& value = true) {
    if (is_set) keys_[key] = value;
  }

  [[nodiscard]] const OrderedJson& keys() const { return keys_; }

 private:
  OrderedJson keys_ = OrderedJson::object();
};

void add_machine(JobFile& file, const Job& job) {
  file.add_if(job.devices || job.all_devices, "devices", job.devices ? OrderedJson(*job.devices) : OrderedJson("all"));
  file.add_if(job.shares_devices, "share_devices");
  file.add_if(job.declines_source_cache, "no_source_cache");
  file.add("launcher", job.launcher);
  file.add_if(job.procs.has_value(), "procs", job.procs);
  file.add_if(job.nodes > 1, "nodes", job.nodes);
  file.add("max_time", job.limits.max_time);
  file.add_if(job.limits.max_cost.has_value(), "max_cost", job.limits.max_cost);
  for (const auto& [key, span] : {std::pair("grace", job.grace),
                                  {"boot_timeout", job.boot_timeout},
                                  {"idle_timeout", job.idle_timeout},
                                  {"keep", job.keep},
                                  {"keep_on_failure", job.keep_on_failure}})
    file.add(key, span);
  for (const auto& [key, value] : job.cloud.options) {
    const Option* option = find_option(key);
    if (option == nullptr || !has(option->only_for, traits_of(job).name)) continue;
    option->repeats() ? file.add(key, shell_split(value)) : file.add(key, value);
  }
  if (!traits_of(job).is_acquired) return file.add("remote_dir", job.remote_dir);
  file.add("hold", job.hold);
  file.add("wait_for_capacity", job.wait_for_capacity);
  file.add("region", job.cloud.region);
  file.add("profile", job.cloud.profile);
  file.add_if(job.cloud.disk_gib.has_value(), "disk", job.cloud.disk_gib);
  file.add("tag", job.cloud.tags);
  file.add_if(job.cloud.spot, "spot");
  file.add_if(job.retries > 0 || job.cloud.spot, "retries", job.retries);
}

}  // namespace

OrderedJson job_object(const RunView& view) {
  const RunRecord& run = view.run;
  if (run.is_series()) return {};
  const Job& job = run.job;
  JobFile file;
  job.script.empty() ? file.add("command", job.command) : file.add("command", job.script);
  file.add("params", job.params);
  file.add_if(job.hydra_params, "params_style", "hydra");
  file.add("on", job.on);
  file.add("controller", job.controller);
  file.add("name", job.name);
  file.add("source", job.source);
  file.add_if(job.source.empty(), "no_source");
  file.add("exclude", job.excludes);
  file.add("output", job.outputs);
  file.add("checkpoint", job.checkpoints);
  file.add("results", job.results);
  file.add("mirror", job.mirror);
  file.add("input", job.inputs);
  file.add("store", job.store);
  file.add("resume", job.resume);
  file.add_if(job.git, "git");
  file.add("deps",
           run.project.deps ? (fs::path(job.source) / run.project.deps->file).lexically_normal().native() : job.deps);
  file.add("image", !job.dockerfile.empty() ? "" : run.image.empty() ? job.image : run.image);
  file.add("dockerfile", job.dockerfile);
  file.add_if(job.entrypoint || !job.dockerfile.empty(), "entrypoint", job.entrypoint);
  file.add("docker_arg", each_of(job.docker_args, [](const std::string& word) {
             return word.starts_with("--env=") ? "--env=" + without_secret_value(word.substr(6))
                                               : without_secret_value(word);
           }));
  file.add_if(job.runtime_args.has_value(), "runtime_args", job.runtime_args);
  file.add("setup", job.setup);
  file.add_if(job.interactive, "interactive");
  file.add("env", each_of(job.env, without_secret_value));
  file.add("env_file", job.env_file);
  file.add("secret", job.secrets);
  file.add("port", job.ports);
  file.add("metric", job.metric);
  add_machine(file, job);
  return file.keys();
}

OrderedJson git_object(const RunRecord& run) {
  if (!run.project.git) return {};
  const GitState& git = *run.project.git;
  return {{"commit", git.commit},
          {"branch", git.branch.empty() ? OrderedJson() : OrderedJson(git.branch)},
          {"dirty", git.dirty}};
}

std::string commit_text(const RunRecord& run) {
  if (!run.project.git) return {};
  const GitState& git = *run.project.git;
  return git.commit + (git.branch.empty() ? "" : " on " + git.branch) +
         (git.dirty.value_or(false) ? ", with uncommitted changes" : "");
}

Variables packages_of(const RunView& view) {
  return variables_in(split(replace_all(read_if_any(view.files.packages(), kMiB), "==", "="), '\n'));
}

OrderedJson packages_object(const RunView& view) {
  const Variables packages = packages_of(view);
  return packages.empty() ? OrderedJson() : OrderedJson(packages);
}

OrderedJson diff_object(const RunView& view) {
  const std::string diff = read_if_any(view.files.diff(), 4 * kMiB);
  return diff.empty() ? OrderedJson() : OrderedJson(diff);
}

std::string what_ran_text(const RunView& view) {
  const OrderedJson job = job_object(view);
  std::string text = "\nJob\n";
  for (const auto& [key, value] : job.items()) text += fmt::format("{}: {}\n", key, to_json_text(value));
  for (const auto& [title, file] :
       {std::pair("Packages", view.files.packages()), {"Uncommitted changes", view.files.diff()}}) {
    if (path_exists(file)) text += fmt::format("\n{}\n", title);
    for (const std::string& line : split(read_if_any(file, 4 * kMiB), '\n'))
      text += join(each_of(split(line, '\t'), printable), "\t") + "\n";
  }
  return text;
}

}  // namespace rrun::cli
