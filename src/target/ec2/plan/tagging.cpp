#include "target/ec2/plan/tagging.hpp"

#include "base/environment.hpp"
#include "job/carried.hpp"
#include "text/encodings.hpp"

namespace rrun::ec2 {
namespace {

constexpr std::size_t kLongestValue = 256;

// By `RunKind`. The instances of a sweep, which are holders, have always been tagged with its name.
constexpr std::array<std::string_view, 6> kKindNames = {"run", "dev", "trials", "stages", "sweep", "controller"};

RunKind kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  return found == kKindNames.end() ? RunKind::kJob : static_cast<RunKind>(found - kKindNames.begin());
}

std::string_view name_of(RunKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

}  // namespace

std::string host_key_in(const aws::Tags& tags) {
  std::string key = value_in(tags, kHostKeyTag);
  return key.starts_with("ssh-ed25519 ") && is_plain(key, " +/=-") ? key : "";
}

RunKind kind_in(const aws::Tags& tags) { return kind_named(value_in(tags, kKindTag)); }

std::string part_of_tag(const RunRecord& whole) {
  const std::string first_target = whole.job.on.substr(0, std::min<std::size_t>(whole.job.on.find(','), 100));
  return fmt::format("{} {} {} {}", name_of(whole.kind), whole.id, first_target, whole.job.name)
      .substr(0, kLongestValue);
}

std::optional<RunRecord> whole_in(const aws::Tags& tags) {
  const Words words = split(value_in(tags, kPartOfTag), ' ');
  if (words.size() < 4 || !is_plain(words[1], "")) return std::nullopt;
  RunRecord whole;
  whole.kind = kind_named(words[0]);
  whole.id = whole.machine_id = words[1];
  whole.job.on = words[2];
  whole.job.name = join({words.begin() + 3, words.end()}, " ");
  whole.life.created_at = parse_iso8601(value_in(tags, kCreatedTag)).value_or(now());
  return whole;
}

std::string owner_of(const aws::Identity& identity) {
  if (const auto owner = environment_value("RRUN_OWNER")) return *owner;
  const auto session = identity.arn.rfind('/') + 1;
  const std::string name = identity.arn.substr(session);
  const bool is_made_up = name.starts_with("botocore-session-") || name.starts_with("aws-go-sdk-") ||
                          name.find_first_not_of("0123456789") == std::string::npos;
  return contains(identity.arn, ":assumed-role/") && is_made_up ? identity.arn.substr(0, session - 1) : identity.arn;
}

aws::Tags tags_for(const RunRecord& run, const Ec2Record& machine) {
  aws::Tags tags = {{"Name", "rrun " + run.job.name},
                    {kOwnerTag, machine.plan.owner},
                    {kRunTag, run.visible_id()},
                    {kMachineTag, machine.shared_id()},
                    {kNodesTag, std::to_string(machine.plan.nodes)},
                    {kNameTag, run.job.name},
                    {kUserTag, machine.plan.ssh_user},
                    {kCreatedTag, to_iso8601(run.life.created_at)}};
  if (run.kind != RunKind::kJob) tags[kKindTag] = name_of(run.kind);
  if (const auto controller = environment_value(carried::kController)) tags[kControllerTag] = *controller;
  if (!machine.plan.launched_by.empty()) tags[kLaunchedByTag] = machine.plan.launched_by;
  if (machine.plan.owns_group && !machine.plan.cidr_follows_caller && machine.plan.tunnel.empty())
    tags[kFixedCidrTag] = machine.plan.cidr;
  if (!machine.plan.tunnel.empty()) tags[kTunnelTag] = machine.plan.tunnel;
  if (!run.job.store.empty() && run.job.store.size() <= kLongestValue) tags[kStoreTag] = run.job.store;
  for (const auto& [key, value] : variables_in(run.job.cloud.tags)) tags[key] = value;
  return tags;
}

}  // namespace rrun::ec2
