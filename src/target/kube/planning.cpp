#include "target/kube/planning.hpp"

#include <future>

#include "base/files.hpp"
#include "preflight/preflight.hpp"
#include "target/kube/pod_machine.hpp"

namespace rrun::kube {
namespace {

// By kubectl's own reading of YAML, and its rules for merging lists.
Json with_template(const Kubectl& kubectl, const Json& plain, const std::string& text) {
  if (text.empty()) return plain;
  const TemporaryFolder folder;
  write_in_place(folder.path() / "template",
                 trim(text).starts_with('{') ? "--- " + text : text);  // or it has to be JSON
  const Finished merged =
      kubectl.try_to({"patch", "--local", "--filename=-", "--output=json", "--patch-file", folder.path() / "template"},
                     to_json_text(plain));
  if (!merged.ok())
    throw Error("--pod-template cannot be used: " + printable(last_lines(merged.errors, 1).substr(0, 400)),
                "Write it as a part of a Pod, with `metadata` and `spec`.");
  Json pod = parse_json(merged.output);
  check_template(plain, pod);
  pod["metadata"].erase("name");
  pod["metadata"].erase("namespace");
  return pod;
}

// The template's own reason not to start, as opposed to the lack of a permission or of a connection.
void require_no_refusal(const Kubectl& kubectl, const Finished& trial, int nodes) {
  if (trial.ok() || contains(trial.errors, "cannot create resource")) return;  // the Job makes it, and not the user
  const Error error = explain_failure(kubectl.place(), trial);
  if (error.may_pass()) throw Error(error);
  const Wait wait = why_refused(std::string(trim(trial.errors)), nodes);
  if (wait.kind == Wait::Kind::kHopeless) throw Error("the cluster refuses the pod: " + wait.why, wait.cure);
}

MachinePlan plan_of(const Job& job, const Place& place) {
  const DeviceRequest devices = devices_for(job);
  MachinePlan plan{.account = place.server,
                   .region = place.name(),
                   .architecture = "x86_64",
                   .vendor = devices.vendor,
                   .device_name = devices.name,
                   .devices = devices.count,
                   .disk_gib = job.cloud.disk_gib.value_or(kDefaultDiskGib),
                   .nodes = job.nodes,
                   .has_public_address = false,
                   .compute_hourly_usd = 0,
                   .disk_usd_per_gib_month = 0};
  plan.type = devices.count == 0 ? "pod" : fmt::format("pod:{}:{}", devices.name, devices.count);
  plan.system_image = choose_image(job, inventory_of(plan, {}), plan.architecture).image;
  return plan;
}

// The questions go out together, since each takes a start of kubectl and a handshake.
PodRecord try_on_cluster(const Kubectl& kubectl, const Job& job, MachinePlan& plan) {
  const auto pod_for = [&](bool is_restricted) {
    return with_template(kubectl, plain_pod(job, plan.system_image, is_restricted), job.cloud.option("pod_template"));
  };
  const auto sized = [&](const Json& pod) {
    return job.cloud.option(kIsController).empty() ? work_pod(pod, job) : small_pod(pod, job);
  };
  const Kubectl beside(kubectl.place());
  Json pod = pod_for(false);
  auto owner = std::async(std::launch::async, owner_in, beside);
  auto name_space = std::async(std::launch::async, [&] {
    return beside.run({"get", "--raw=/api/v1/namespaces/" + beside.place().name_space});
  });
  auto claiming =
      std::async(std::launch::async, [&beside, claim = claim_of(pod)] { return beside.try_to_create(claim, true); });
  Finished trial = kubectl.try_to_create(sized(pod), true);
  plan.owner = owner.get();
  const Json space = name_space.get();
  const Finished claim = claiming.get();
  if (contains(trial.errors, "violates PodSecurity") ||
      text_in(field(space, "metadata/labels"), "pod-security.kubernetes.io/enforce") == "restricted")
    trial = kubectl.try_to_create(sized(pod = pod_for(true)), true);
  require_no_refusal(kubectl, trial, job.nodes);
  if (contains(claim.errors, "cannot create resource")) throw explain_failure(kubectl.place(), claim);
  require_no_refusal(kubectl, claim, job.nodes);
  plan.spot = claim.ok() && field(parse_json(claim.output), "spec/storageClassName").is_null();
  if (plan.spot && !job.cloud.option(kIsController).empty())
    throw Error("a controller keeps the results until you fetch them, and the cluster has no default storage class",
                "Name a storageClassName in --pod-template, or leave --controller out.");
  if (plan.spot) do_without_claim(pod, job.cloud.disk_gib);
  return {kubectl.place(), text_at(space, "metadata/uid"), to_json_text(sized(pod)), to_json_text(small_pod(pod, job))};
}

// The role `edit` cannot give a service account any rights.
bool needs_users_login(const Kubectl& kubectl, const PodRecord& record) {
  std::string account = text_at(parse_json(record.work_pod), "spec/serviceAccountName");
  if (account.empty()) account = "default";
  if (kubectl.may("create", "jobs", fmt::format("system:serviceaccount:{}:{}", record.place.name_space, account)))
    return false;
  const Json login = login_for(record.place);
  if (!field(login, "client-key-data").is_null() || !field(login, "token").is_null()) return true;
  throw Error(fmt::format("a controller cannot launch pods: the service account {} may not, and your own login works "
                          "only on this computer",
                          printable(account)),
              "Ask for a service account with the role `edit`, and name it as serviceAccountName in --pod-template.");
}

std::string describe_pods(const Job& job, const MachinePlan& plan) {
  Words parts = {plan.devices == 0 ? "no GPU" : fmt::format("{} x {}", plan.devices, plan.device_name)};
  if (const auto cpus = parse_number(job.cloud.option("cpus")))
    parts.push_back(count_of(static_cast<std::size_t>(*cpus), "processor"));
  if (const std::string memory = job.cloud.option("memory"); !memory.empty())
    parts.push_back(format_size(static_cast<std::uint64_t>(quantity(memory + "i"))));
  if (!plan.spot) parts.push_back(fmt::format("a claim of {}G", plan.disk_gib));
  return fmt::format("{} in {}: {}, in {}", count_of(static_cast<std::size_t>(plan.nodes), "pod"),
                     printable(plan.region), join(parts, ", "), plan.system_image);
}

}  // namespace

std::string owner_in(const Kubectl& kubectl) {
  const std::optional<std::string> given = environment_value("RRUN_OWNER");
  return given ? *given : kubectl.user_name();
}

Proposal plan_pods(const Job& job, MachineRecord machine, const Planning& planning) {
  const Kubectl kubectl(require_place(job.cloud.option("context"), job.cloud.option("namespace")),
                        planning.cancel_check);
  machine.remote_dir = kFolder;
  machine.plan = plan_of(job, kubectl.place());
  // A kept pod will do only if it is the one that this job would get.
  const std::string wish =
      to_json_text(work_pod(plain_pod(job, machine.plan.system_image, false), job)) + job.cloud.option("pod_template");
  const std::optional<MachineRecord> kept =
      planning.find_kept({kubectl.place().server + kubectl.place().name() + wish});
  if (kept) machine.plan = kept->plan;
  PodRecord record = kept ? PodRecord::of(*kept).as_planned() : try_on_cluster(kubectl, job, machine.plan);
  record.carries_login = !job.cloud.option(kIsController).empty() && needs_users_login(kubectl, record);
  record.store_in(machine);

  Proposal proposal{machine, {machine.plan}, {describe_pods(job, machine.plan)}};
  if (is_finite(job.limits.max_time))
    proposal.description.push_back("The job is stopped after running " + format_duration(job.limits.max_time));
  if (job.limits.max_cost)
    proposal.description.emplace_back("rrun knows no price for a cluster, so --max-cost limits nothing here");
  if (machine.plan.spot)
    proposal.warnings.emplace_back(
        "The cluster has no default storage class, so the pod gets no claim, and its files go with it. rrun copies "
        "them out as the job runs");
  if (record.carries_login)
    proposal.warnings.push_back(
        fmt::format("It holds your login to the cluster in its memory, where others who may exec in {} can read it. A "
                    "service account with the role `edit` in --pod-template avoids that",
                    record.place.name_space));
  if (planning.checks_now) {
    const std::string name = name_of_launch(machine, 1);
    const Nameplate plate = nameplate_for({.id = machine.run_id, .job = job, .life = {.created_at = now()}}, machine);
    proposal.fine_print = {
        "---\n" +
        to_yaml(job_manifest(parse_json(record.work_pod), {name, name, plate, job.boot_timeout, first_deadline(job)})) +
        "\n..."};
  }
  return proposal;
}

}  // namespace rrun::kube
