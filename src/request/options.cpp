#include "request/options.hpp"

#include <algorithm>

#include "request/option_groups.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

std::vector<Option> under(const std::string& heading, std::vector<Option> options) {
  for (Option& option : options) option.group = heading;
  return options;
}

std::vector<Option> backend_options() {
  std::vector<Option> options;
  for (const auto& backend : all_backends()) {
    for (const Option& option : backend->options()) {
      auto known = std::ranges::find(options, option.key, &Option::key);
      if (known == options.end()) known = options.insert(known, option);
      add_once(known->only_for, std::string(backend->traits().name));
      known->group = "For " + join(known->only_for, " and ");
    }
  }
  const Words groups = each_of(options, &Option::group);
  std::ranges::stable_sort(options, {}, [&](const Option& option) { return std::ranges::find(groups, option.group); });
  return options;
}

}  // namespace

const std::vector<Option>& all_options() {
  using namespace option_groups;
  static const std::vector<Option> kOptions =
      under("Machines and devices", machines()) + under("Environment", environment()) +
      under("Arguments and variables", arguments_and_variables()) + under("Files to send", files_to_send()) +
      under("Results", results()) + under("Limits", limits()) + under("Sweeps and stages", series()) +
      under("Following the run", following()) + backend_options();
  return kOptions;
}

const Option* find_option(std::string_view key) {
  const auto found = std::ranges::find(all_options(), key, &Option::key);
  return found == all_options().end() ? nullptr : &*found;
}

Words keys_meant_by(std::string_view word) {
  static const std::vector<std::pair<Words, Words>> kOtherToolsWords = {
      {{"gpu", "gpus", "accelerators"}, {"on", "devices"}},
      {{"num_gpus"}, {"devices"}},
      {{"instance", "instance_type", "type", "host", "machine", "target", "cloud", "infra", "resources"}, {"on"}},
      {{"timeout", "time", "time_limit", "max_duration"}, {"max_time"}},
      {{"budget", "cost", "price", "max_price"}, {"max_cost"}},
      {{"num_nodes", "nnodes"}, {"nodes"}},
      {{"nproc_per_node"}, {"procs"}},
      {{"use_spot"}, {"spot"}},
      {{"workdir", "source_dir"}, {"source"}},
      {{"file_mounts", "data", "mount", "volume"}, {"input"}},
      {{"requirements", "dependencies"}, {"deps"}},
      {{"container", "docker", "image_id"}, {"image"}},
      {{"disk_size"}, {"disk"}},
      {{"webhook", "slack"}, {"notify"}},
      {{"d", "background", "detach_run"}, {"detach"}},
      {{"e", "envs"}, {"env"}},
      {{"run", "commands", "cmd"}, {std::string(kCommandKey)}}};
  for (const auto& [words, keys] : kOtherToolsWords) {
    if (has(words, word)) return keys;
  }
  return {};
}

}  // namespace rrun
