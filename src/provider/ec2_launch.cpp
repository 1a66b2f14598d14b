#include "aws/catalog.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "job/budget.hpp"
#include "provider/ec2_plan.hpp"
#include "provider/ec2_provider.hpp"
#include "provider/ownership.hpp"
#include "provider/user_data.hpp"

namespace rrun {
namespace {

// Kept, because a repeated launch must be the very same request.
constexpr const char* kUserDataFile = "user-data";

}  // namespace

void Ec2Provider::acquire() {
  if (instance_.id.empty() && !machine_.lead_id.empty()) {
    // If the lead gives up, so does the checkpoint.
    while (!take_instance_from_lead()) pause(kCheckpointInterval, context_.checkpoint);
  } else if (instance_.id.empty()) {
    ensure_keys(key_folder());
    ensure_group();
    if (plan_.owns_group && !instance_.group_ready) {
      aws::allow_ssh(client(), instance_.group, plan_.cidr);
      update([](MachineRecord& machine) { machine.instance.group_ready = true; });
    }
    prepare_cluster();
    launch();
  }
  wait_until_running();
}

void Ec2Provider::ensure_group() {
  if (!instance_.group.empty()) return;
  aws::Client& ec2 = client();
  if (!instance_.group_asked_at) update([](MachineRecord& machine) { machine.instance.group_asked_at = now(); });
  try {
    const std::string group = aws::create_group(ec2, group_name(shared_id()), plan_.vpc,
                                                tags_for(context_.ledger.run(context_.run_id), machine_));
    update([&](MachineRecord& machine) { machine.instance.group = group; });
  } catch (const aws::Failure& failure) {
    if (failure.is_refusal()) update([](MachineRecord& machine) { machine.instance.group_asked_at.reset(); });
    throw;
  }
}

// The next zone is tried only after a definite no: there the same token would launch a second instance.
void Ec2Provider::launch() {
  const RunRecord run = context_.ledger.run(context_.run_id);
  while (true) {
    if (!instance_.launch_asked_at) {
      const Instant power_off_by =
          now() + plan_budget(run.job, plan_.worst_hourly_usd(), run.upload_bytes).power_off_by;
      const Grant grant{random_id(12), run.job.boot_timeout, power_off_by + client().clock_offset()};
      write_file_atomically(key_folder() / kUserDataFile,
                            first_user_data(ensure_keys(key_folder()), plan_.ssh_user, grant));
      update([&](MachineRecord& machine) {
        machine.instance.launch_asked_at = now();
        machine.bill.power_off_by = power_off_by;
      });
    }
    try {
      return send_launch();
    } catch (const aws::Failure& failure) {
      const bool may_pass = failure.reaction() == aws::Reaction::kRetry;
      if (may_pass && may_be_hidden() && now() < *instance_.launch_asked_at + run.job.boot_timeout) continue;
      if (failure.reaction() != aws::Reaction::kNextZone || instance_.zones_refused == plan_.subnets.size()) {
        explain_refusal(failure);
      }
      context_.note(fmt::format("No {} in one zone ({}); trying the next", plan_.type, failure.code()));
    }
  }
}

void Ec2Provider::send_launch() {
  Words batch;
  try {
    batch = aws::run_instances(client(),
                               {.token = fmt::format("rrun-{}-{}", machine_.id, instance_.zones_refused),
                                .type = plan_.type,
                                .ami = plan_.ami,
                                .root_device = plan_.root_device,
                                .disk_gib = plan_.disk_gib,
                                .subnet = plan_.subnets.at(instance_.zones_refused),
                                .group = instance_.group,
                                .user_data = read_file(key_folder() / kUserDataFile, kMiB),
                                .tags = tags_for(context_.ledger.run(context_.run_id), machine_),
                                .no_cpu_surcharge = is_burstable(plan_.type) && plan_.cpu_surcharge_hourly_usd == 0,
                                .count = plan_.nodes,
                                .placement_group = plan_.has_placement_group ? group_name(machine_.id) : "",
                                .with_efa = plan_.has_efa});
  } catch (const aws::Failure& failure) {
    if (failure.is_refusal() && failure.code() != "IdempotentParameterMismatch") {
      update([](MachineRecord& machine) {
        machine.instance.launch_asked_at.reset();
        ++machine.instance.zones_refused;
      });
    }
    throw;
  }
  record_launch(batch);
}

void Ec2Provider::record_launch(const Words& batch) {
  update([&](MachineRecord& machine) {
    const Instant asked_at = machine.instance.launch_asked_at.value_or(now());
    machine.instance.batch = batch;
    machine.instance.id = batch.at(static_cast<std::size_t>(machine.node));
    machine.instance.type = machine.plan.type;
    machine.instance.state = "pending";
    machine.bill.open(Charge::Kind::kCompute, machine.plan.compute_hourly_usd, asked_at);
    machine.bill.open(Charge::Kind::kAddress, kAddressHourlyUsd, asked_at);
    machine.bill.open(Charge::Kind::kDisk, machine.plan.disk_hourly(), asked_at);
  });
}

void Ec2Provider::explain_refusal(const aws::Failure& failure) const {
  if (failure.code() == "VcpuLimitExceeded") {
    const aws::Quota quota = aws::vcpu_quota(plan_.type);
    throw Error(
        fmt::format(
            "the on-demand vCPU quota \"{}\" ({}) in {} is too low for {}, which needs {} vCPUs (VcpuLimitExceeded)",
            quota.name, quota.code, plan_.region, plan_.type, plan_.vcpus * plan_.nodes),
        fmt::format(
            "Ask for that many on top of those in use: aws service-quotas request-service-quota-increase --region {} "
            "--service-code ec2 --quota-code {} --desired-value N",
            plan_.region, quota.code));
  }
  if (failure.reaction() == aws::Reaction::kNextZone) {
    throw Error(fmt::format("AWS has no {} to spare in {} of {}. {}", plan_.type,
                            count_of(plan_.subnets.size(), "zone"), plan_.region, failure.what()),
                failure.cure());
  }
  throw aws::Failure(failure);
}

}  // namespace rrun
