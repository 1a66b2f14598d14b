#include "target/ec2/ec2_backend.hpp"

#include "job/values.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/plan/alternatives.hpp"
#include "target/ec2/plan/needs.hpp"
#include "target/ec2/plan/other_type.hpp"
#include "target/ec2/plan/prices.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "target/registry.hpp"
#include "transport/agents.hpp"

namespace rrun::ec2 {
namespace {

constexpr Traits kTraits{.name = "EC2",
                         .spelling = "an EC2 type such as g5.xlarge, or a need such as A100:8",
                         .cloud = "AWS",
                         .machine_id_prefix = "i-",
                         .controller_name = "ec2",
                         .is_acquired = true,
                         .bills = true,
                         .owns_devices = true,
                         .may_install = true,
                         .has_default_image = true,
                         .can_park = true,
                         .joins_nodes_by_host_network = true,
                         .usd_per_gib_out = 0.09};  // past the account's free allowance

PriceQuery query_for(const OfferQuery& wish, const CancelCheck& cancel_check) {
  const SearchScope& scope = wish.scope;
  PriceQuery query{.profile = scope.profile, .by_spot_price = wish.by_spot_price};
  if (!wish.need.empty()) query.need = parse_need(wish.need);

  CloudOptions place{.region = scope.region.empty() ? "" : checked_regions(scope.region), .profile = scope.profile};
  if (place.region.empty() && scope.all_regions && aws::default_region(aws::load_profile(place.profile)).empty())
    place.region = "us-east-1";
  const Caller caller = identify_caller(place, cancel_check);
  query.account = caller.identity.account;
  query.regions = caller.regions;
  if (scope.all_regions) {
    aws::Client client({.region = caller.regions.front(), .profile = place.profile, .cancel_check = cancel_check});
    query.regions = aws::enabled_regions(client);
  }
  return query;
}

class Ec2Backend : public Backend {
 public:
  [[nodiscard]] const Traits& traits() const override { return kTraits; }

  [[nodiscard]] bool recognises(std::string_view target) const override {
    const std::string_view first = trim(target.substr(0, target.find(',')));
    return is_instance_type(first) || is_need(first);
  }

  [[nodiscard]] std::string advice_for(std::string_view target) const override { return advice_for_slip(target); }

  [[nodiscard]] std::string checked_target(const std::string& target) const override {
    if (!contains(target, ",") && only_looks_like_ec2(trim(target))) throw not_a_target(target);
    Words alternatives;
    for (const std::string& part : checked::list(target + ",")) {
      const std::string each(trim(part));
      checked::require(recognises(each), each, "a target", fmt::format("Each alternative is {}.", kTraits.spelling));
      if (is_need(each)) parse_need(each);
      alternatives.push_back(is_need(each) ? each : to_lower(each));
    }
    return join(alternatives, ",");
  }

  [[nodiscard]] std::vector<Option> options() const override { return all_options(); }
  void check_job(const Job& job) const override { check_options(job); }

  [[nodiscard]] Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const override {
    const Caller caller = identify_caller(job.cloud, planning.cancel_check);
    Ec2Record record = Ec2Record::of(machine);
    if (const auto kept = planning.find_kept({caller.identity.account + owner_of(caller.identity), caller.regions})) {
      const Ec2Record looked_up = Ec2Record::of(*kept);
      record.alternatives = looked_up.alternatives;
      std::swap(record.alternatives.front(), record.alternatives.at(looked_up.instance.alternative));
    } else {
      const Alternatives found = plan_alternatives(job, caller, planning.home, planning.cancel_check);
      record.alternatives = found.plans;
      record.refusals = found.ruled_out;
    }
    record.plan = record.alternatives.front();
    record.instance.group = job.cloud.option("security_group");
    agent_for("Linux", record.plan.architecture);

    Proposal proposal;
    proposal.machine = record.general();
    proposal.choices.assign(record.alternatives.begin(), record.alternatives.end());
    proposal.description = describe(record);
    proposal.fine_print = fine_print(record);
    if (std::ranges::any_of(record.alternatives,
                            [](const InstancePlan& each) { return contains(each.type, ".metal"); }))
      proposal.boot_time = 30min;  // its network alone may take twenty
    proposal.warnings = warnings_for(job, record.plan);
    return proposal;
  }

  [[nodiscard]] Proposal plan_as_other_type(const RunRecord& run, const MachineRecord& machine,
                                            const Planning& planning) const override {
    Ec2Record record = Ec2Record::of(machine);
    Job job = run.job;
    job.cloud.region = record.plan.region;
    job.cloud.set("ami", record.plan.system_image);
    const Caller caller = identify_caller(job.cloud, planning.cancel_check);
    const InstancePlan next = plan_alternatives(job, caller, planning.home, planning.cancel_check).plans.front();
    const InstancePlan first =
        record.alternatives.empty() ? record.plan : record.alternatives.at(record.instance.alternative);
    if (const std::string why = why_not_as(next, first, record.plan, !run.image.empty()); !why.empty())
      throw Error(fmt::format("the dev machine cannot start as {}: {}", next.type, why),
                  "Choose another type, or start a second machine with --name.");
    record.plan = with_type_of(next, record.plan);

    Proposal proposal;
    proposal.machine = record.general();
    record.alternatives = {record.plan};
    record.refusals.clear();
    proposal.description = describe(record);
    proposal.warnings = warnings_for(job, record.plan);
    return proposal;
  }

  [[nodiscard]] std::unique_ptr<Machine> open(const MachineContext& context,
                                              const MachineRecord& machine) const override {
    return std::make_unique<Ec2Machine>(context, Ec2Record::of(machine));
  }

  [[nodiscard]] std::vector<Check> examine(const Job& job, const Home& home,
                                           const CancelCheck& cancel_check) const override {
    Job tried = job;
    if (!recognises(job.on)) tried.on = "t3.micro";
    std::vector<Check> checks = examine_account(tried, home, cancel_check);
    for (Check& check : checks) check.place = recognises(job.on) ? job.on : "aws";
    return checks;
  }

  [[nodiscard]] bool is_set_up() const override { return has_aws_settings(); }

  [[nodiscard]] Discovery discover(const SearchScope& scope, const CancelCheck& cancel_check) const override {
    return find_by_tags(scope, cancel_check);
  }

  [[nodiscard]] std::vector<Offer> offers(const OfferQuery& wish, const Home& home,
                                          const CancelCheck& cancel_check) const override {
    const PriceQuery query = query_for(wish, cancel_check);
    std::vector<Offer> found;
    for (const auto& [region, type, hourly_usd, spot_usd] : find_prices(query, home.cache(), cancel_check)) {
      found.push_back({type.name, region, maker_named(type.manufacturer).vendor, type.device_name, type.devices,
                       type.is_fraction, type.device_memory_mib, type.vcpus, type.memory_mib, hourly_usd, spot_usd});
    }
    if (!found.empty()) return found;
    throw Error(fmt::format("no instance type in {} has {}", join(query.regions, ", "),
                            query.need ? printable(wish.need) : "accelerators"),
                "`rrun offers` lists all that there is; --all-regions looks further.");
  }

  [[nodiscard]] std::optional<std::string> registry_login(const std::string& registry, const Job& job,
                                                          const CancelCheck& cancel_check) const override {
    const auto region = aws::ecr_region(registry);
    if (!region) return std::nullopt;
    aws::Client client({.region = *region, .profile = job.cloud.profile, .cancel_check = cancel_check});
    return aws::ecr_login(client);
  }

  void choose_controller(Job& controller, const Job& work) const override { ec2::choose_controller(controller, work); }

  [[nodiscard]] Variables variables_for_controller(const MachineRecord& planned,
                                                   bool is_of_this_backend) const override {
    return ec2::variables_for_controller(planned, is_of_this_backend);
  }

  [[nodiscard]] SetUp set_up(const SetUpWish& wish, const CancelCheck& cancel_check) const override {
    return ec2::set_up(wish, cancel_check);
  }

  [[nodiscard]] std::string set_up_template(const SetUpWish& wish) const override { return ec2::set_up_template(wish); }

  [[nodiscard]] std::string own_store(const CloudOptions& cloud, const CancelCheck& cancel_check) const override {
    return "s3://" + own_bucket(identify_caller(cloud, cancel_check).identity.account);
  }

  void allow_own_store(Job& job) const override {
    if (job.cloud.option("instance_profile").empty()) job.cloud.set("instance_profile", kWorkerRole);
  }

  [[nodiscard]] std::vector<Tool> tools() const override { return {iam_policy_tool()}; }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<Ec2Backend>(); }

}  // namespace rrun::ec2
