#include "target/slurm/options.hpp"

#include <fmt/format.h>

#include <cmath>

#include <array>
#include "base/units.hpp"
#include "job/values.hpp"
#include "target/shared_options.hpp"
#include "target/slurm/cluster.hpp"

namespace rrun::slurm {
namespace {

using enum Option::Shape;
using R = LaunchRequest&;
using S = const Setting&;

struct KnownFlag {
  std::string_view name;
  char letter;
  std::string_view instead;  // empty if it may be given
};

constexpr std::string_view kOurs = "rrun sets that itself";
constexpr std::array<KnownFlag, 29> kKnownFlags = {{
    {"--time", 't', ""},
    {"--partition", 'p', ""},
    {"--dependency", 'd', ""},
    {"--cpus-per-task", 'c', ""},
    {"--constraint", 'C', ""},
    {"--nodes", 'N', "give --nodes"},
    {"--ntasks", 'n', "give --launcher and --procs"},
    {"--ntasks-per-node", 0, "give --launcher and --procs"},
    {"--ntasks-per-gpu", 0, "give --launcher and --procs"},
    {"--gpus", 'G', "give --devices and --gpu"},
    {"--gpus-per-node", 0, "give --devices and --gpu"},
    {"--gpus-per-task", 0, "give --devices and --gpu"},
    {"--array", 'a', "give --matrix"},
    {"--job-name", 'J', "give --name; rrun finds the job by a name of its own"},
    {"--export", 0, "give --env"},
    {"--export-file", 0, "give --env-file"},
    {"--clusters", 'M', "name that cluster's login node in --on"},
    {"--output", 'o', kOurs},
    {"--error", 'e', kOurs},
    {"--input", 'i', kOurs},
    {"--open-mode", 0, kOurs},
    {"--chdir", 'D', kOurs},
    {"--wrap", 0, kOurs},
    {"--wait", 'W', kOurs},
    {"--signal", 0, "give --grace"},
    {"--test-only", 0, "use `rrun doctor`"},
    {"--version", 'V', "it submits nothing"},
    {"--help", 'h', "it submits nothing"},
    {"--usage", 0, "it submits nothing"},
}};

std::string checked_argument(const std::string& text) {
  // As it stands in a batch script, with a space before its value.
  const bool is_long = text.starts_with("--");
  const auto end_of_name = is_long ? text.find_first_of("= ") : std::size_t{2};
  checked::require(text.size() > 1 && text.starts_with('-') && text != "--", text, "an option of sbatch",
                   "Give each with its value, as in --slurm-arg=--qos=high.");
  std::string name = text.substr(0, end_of_name);
  const std::string value(end_of_name >= text.size() ? "" : trim(text.substr(end_of_name + (is_long ? 1 : 0))));
  const auto* known = std::ranges::find(kKnownFlags, name, &KnownFlag::name);
  // sbatch also takes the start of a name.
  if (known == kKnownFlags.end())
    known = std::ranges::find_if(kKnownFlags, [&](const KnownFlag& flag) {
      return is_long ? flag.name.starts_with(name) : flag.letter == name[1];
    });
  if (known != kKnownFlags.end()) name = known->name;
  const std::string_view instead = name == "--gres" && contains("," + value, ",gpu") ? "give --devices and --gpu"
                                   : known == kKnownFlags.end()                      ? ""
                                                                                     : known->instead;
  if (!instead.empty())
    throw Error(fmt::format("{} cannot be passed to sbatch", printable(name)),
                fmt::format("Leave it out: {}.", instead));
  if (name == "--time")
    checked::require(parse_time_limit(value).has_value(), value, "a time limit of Slurm's", "Write it like 4:00:00.");
  return end_of_name >= text.size() ? name : name + (name.starts_with("--") ? "=" : "") + value;
}

std::string checked_name(const std::string& text, std::string_view extra, std::string_view what) {
  checked::require(is_plain(text, extra) && !text.starts_with('-'), text, what,
                   "`rrun offers --on TARGET` lists what the cluster has.");
  return text;
}

}  // namespace

Words extra_arguments(const Job& job) { return shell_split(job.cloud.option("slurm_arg")); }

std::vector<Option> options() {
  return node_options() +
         std::vector<Option>{
             {"partition", kSingle, "NAME", "The partition to queue in, or several with commas (default: the site's)",
              [](R r, S s) {
                r.job.cloud.set("partition", checked_name(s.value, "._-+,", "the name of a partition"));
              }},
             {"account", kSingle, "NAME", "The account that Slurm charges (default: the site's)",
              [](R r, S s) { r.job.cloud.set("account", checked_name(s.value, "._-+@", "the name of an account")); }},

             {"slurm_arg", kList, "ARG",
              "Add an option to sbatch, as in --slurm-arg=--qos=high\n"
              "`--time` sets the length of each job of a chain, for a QOS that allows less than its partition. Those "
              "that "
              "rrun needs for itself are refused, and the others go before its own.",
              [](R r, S s) {
                r.job.cloud.set("slurm_arg", shell_join(extra_arguments(r.job) + Words{checked_argument(s.value)}));
              }},
             retries_option(),
             remote_dir_option(),
         };
}

}  // namespace rrun::slurm
