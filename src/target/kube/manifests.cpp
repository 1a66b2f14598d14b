#include "target/kube/manifests.hpp"

#include "base/hash.hpp"
#include "wire/names.hpp"

namespace rrun::kube {
namespace {

constexpr int kUser = 1000;
constexpr int kPatienceWithSilentNode = 60;       // seconds; the cluster's own is five minutes
constexpr Seconds kTimeToTellTheCause = 7 * 24h;  // a Job that has ended is the only record of why

// Process 1 of the container, whose end gives the devices back. SIGTERM is the cluster's notice: it stays for as long
// as an agent has anything to do, until the cluster kills it. It then fails, or the Job would not note why.
constexpr const char* kGuard = R"sh(trap ': >{notice}; told=yes' TERM
{before}off=$(($(date +%s) + {span}))
echo $off >{deadline}
until [ "$(date +%s)" -ge "$off" ]; do
  [ -z "$told" ] || grep -qs '{folder}/agent[s]/' /proc/[0-9]*/cmdline || break
  sleep 1 & wait $!
  read -r seen <{deadline} && case $seen in '' | *[!0-9]*) ;; *) off=$seen ;; esac
done
[ -z "$told" ])sh";

Json& container_of(Json& pod) { return pod["spec"]["containers"][0]; }

Json& own_volume(Json& pod) {
  Json& volumes = pod["spec"]["volumes"];
  return *std::find_if(volumes.begin(), volumes.end(),
                       [](const Json& each) { return text_at(each, "name") == kVolume; });
}

void mount(Json& pod, const std::string& name, const std::string& path, const char* kind, const Json& source) {
  pod["spec"]["volumes"].push_back({{"name", name}, {kind, source}});
  container_of(pod)["volumeMounts"].push_back({{"name", name}, {"mountPath", path}});
}

std::int64_t whole_seconds(Seconds span) { return std::llround(std::ceil(span.count())); }

void tolerate_nodes(Json& pod, const Job& job) {
  for (const char* taint : {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}) {
    if (!find_in(field(pod, "spec/tolerations"), "key", taint).is_null()) continue;
    pod["spec"]["tolerations"].push_back({{"key", taint},
                                          {"operator", "Exists"},
                                          {"effect", "NoExecute"},
                                          {"tolerationSeconds", kPatienceWithSilentNode}});
  }
  tolerate(pod, devices_for(job));
}

// NVIDIA's images ask for all of the node's GPUs, which its runtime would grant.
void hide_devices(Json& pod) {
  if (find_in(field(pod, "spec/containers/0/env"), "name", "NVIDIA_VISIBLE_DEVICES").is_null())
    container_of(pod)["env"].push_back({{"name", "NVIDIA_VISIBLE_DEVICES"}, {"value", "void"}});
}

Json guard_command(const JobOrder& order) {
  using fmt::arg;
  const std::string script =
      fmt::format(fmt::runtime(kGuard), arg("notice", guard_files::kNotice), arg("deadline", guard_files::kDeadline),
                  arg("span", whole_seconds(order.boot_timeout)), arg("folder", kFolder),
                  arg("before", order.was_taken ? fmt::format(": >{}\n", guard_files::kNotice) : ""));
  return Json::array({"sh", "-c", replace_all(script, "$", "$$")});  // or the kubelet would put variables in
}

}  // namespace

std::string owner_label(const std::string& owner) { return content_hash(owner); }

Json plain_pod(const Job& job, const std::string& image, bool is_restricted) {
  Json pod = {{"apiVersion", "v1"}, {"kind", "Pod"}};
  pod["metadata"]["generateName"] = "rrun-";
  pod["metadata"]["annotations"] = {{"sidecar.istio.io/inject", "false"},
                                    {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
                                    {"karpenter.sh/do-not-disrupt", "true"}};
  pod["spec"] = {{"restartPolicy", "Never"},
                 {"terminationGracePeriodSeconds", whole_seconds(job.grace + 30s)},
                 {"securityContext", {{"fsGroup", kUser}, {"fsGroupChangePolicy", "OnRootMismatch"}}}};
  container_of(pod) = {{"name", kContainer}, {"image", image}};
  container_of(pod)["resources"]["requests"] = {{"cpu", "500m"}, {"memory", "1Gi"}};
  if (is_restricted) {
    pod["spec"]["securityContext"].update(
        {{"runAsNonRoot", true}, {"runAsUser", kUser}, {"seccompProfile", {{"type", "RuntimeDefault"}}}});
    container_of(pod)["securityContext"] = {{"allowPrivilegeEscalation", false},
                                            {"capabilities", {{"drop", Json::array({"ALL"})}}}};
  }
  Json claim = {{"accessModes", Json::array({"ReadWriteOnce"})}};
  claim["resources"]["requests"]["storage"] = fmt::format("{}Gi", job.cloud.disk_gib.value_or(kDefaultDiskGib));
  mount(pod, kVolume, kFolder, "ephemeral", {{"volumeClaimTemplate", {{"spec", claim}}}});
  mount(pod, "rrun-guard", fs::path(guard_files::kDeadline).parent_path(), "emptyDir", {{"medium", "Memory"}});
  mount(pod, "rrun-shm", "/dev/shm", "emptyDir", {{"medium", "Memory"}});
  if (const std::string cache = job.cloud.option("cache_claim"); !cache.empty())
    mount(pod, "rrun-cache", std::string(kFolder) + "/cache", "persistentVolumeClaim", {{"claimName", cache}});
  return pod;
}

void check_template(const Json& plain, const Json& changed) {
  if (field(changed, "spec/containers").size() != 1 || text_at(changed, "spec/containers/0/name") != kContainer)
    throw Error(
        "--pod-template adds a container, which would keep the pod and its devices after the job",
        fmt::format(
            "To change the job's own, name it {}. A sidecar goes under initContainers, with restartPolicy: Always.",
            kContainer));
  for (const char* list : {"spec/tolerations", "spec/containers/0/env"}) {
    if (!field(changed, list).is_null() && !field(changed, list).is_array())
      throw Error(fmt::format("--pod-template: {} is not a list", fs::path(list).filename().native()),
                  "Put a dash before each item.");
  }
  const Variables instead = {{"kind", "Write it as a Pod."},
                             {"spec/restartPolicy", "Leave it out."},
                             {"spec/activeDeadlineSeconds", "Give --max-time."},
                             {"spec/containers/0/image", "Give --image."},
                             {"spec/containers/0/command", "Give the command after --."},
                             {"spec/containers/0/args", "Give the command after --."}};
  for (const auto& [path, cure] : instead) {
    if (field(plain, path) != field(changed, path))
      throw Error(fmt::format("--pod-template changes {}, which rrun sets itself", fs::path(path).filename().native()),
                  cure);
  }
  const Json& own = find_in(field(changed, "spec/volumes"), "name", kVolume);
  if (field(own, "ephemeral/volumeClaimTemplate/spec/resources").is_null() || own.size() > 2)
    throw Error(fmt::format("--pod-template replaces the volume {}, which holds the results", kVolume),
                "Change only its storageClassName, and give your own volumes other names.");
}

Json claim_of(const Json& pod) {
  const Json& spec = field(find_in(field(pod, "spec/volumes"), "name", kVolume), "ephemeral/volumeClaimTemplate/spec");
  if (spec.is_null()) return {};
  return {{"apiVersion", "v1"},
          {"kind", "PersistentVolumeClaim"},
          {"metadata", {{"generateName", "rrun-"}}},
          {"spec", spec}};
}

void do_without_claim(Json& pod, std::optional<int> disk_gib) {
  own_volume(pod) = {{"name", kVolume}, {"emptyDir", Json::object()}};
  if (disk_gib) container_of(pod)["resources"]["requests"]["ephemeral-storage"] = fmt::format("{}Gi", *disk_gib);
}

Json work_pod(Json pod, const Job& job) {
  const DeviceRequest devices = devices_for(job);
  tolerate_nodes(pod, job);
  ask_for(pod, devices);
  if (devices.count == 0 && field(pod, "spec/resourceClaims").is_null()) hide_devices(pod);
  Json& resources = container_of(pod)["resources"];
  if (const std::string cpus = job.cloud.option("cpus"); !cpus.empty())
    resources["requests"]["cpu"] = resources["limits"]["cpu"] = cpus;
  if (const std::string memory = job.cloud.option("memory"); !memory.empty())
    resources["requests"]["memory"] = resources["limits"]["memory"] = memory + "i";
  return pod;
}

Json small_pod(Json pod, const Job& job) {
  tolerate_nodes(pod, job);  // its volume may be on one of those
  hide_devices(pod);
  pod["spec"].erase("resourceClaims");
  container_of(pod)["resources"] = {{"requests", {{"cpu", "100m"}, {"memory", "256Mi"}}},
                                    {"limits", {{"cpu", "1"}, {"memory", "1Gi"}}}};
  return pod;
}

Json job_manifest(Json pod, const JobOrder& order) {
  const Json labels = {{"app.kubernetes.io/managed-by", "rrun"},
                       {kOwnerLabel, owner_label(order.nameplate.owner)},
                       {kLaunchLabel, order.launch}};
  const Json annotations = {{kNameplate, order.nameplate.text()}};
  Json metadata = {{"labels", field(pod, "metadata/labels")}, {"annotations", field(pod, "metadata/annotations")}};
  metadata["labels"].update(labels);
  container_of(pod)["command"] = guard_command(order);
  if (!order.claim.empty())
    own_volume(pod) = {{"name", kVolume}, {"persistentVolumeClaim", {{"claimName", order.claim}}}};
  if (!claim_of(pod).is_null())
    own_volume(pod)["ephemeral"]["volumeClaimTemplate"]["metadata"]["labels"].update(labels);

  Json job = {{"apiVersion", "batch/v1"}, {"kind", "Job"}};
  job["metadata"] = {{"name", order.name}, {"labels", metadata["labels"]}, {"annotations", annotations}};
  Json& spec = job["spec"];
  spec["template"] = {{"metadata", metadata}, {"spec", pod["spec"]}};
  spec["ttlSecondsAfterFinished"] = whole_seconds(kTimeToTellTheCause);
  if (is_finite(order.deadline)) spec["activeDeadlineSeconds"] = whole_seconds(order.deadline);
  const int pods = order.claim.empty() ? order.nameplate.nodes : 1;
  if (order.claim.empty()) spec.update({{"completionMode", "Indexed"}, {"completions", pods}, {"parallelism", pods}});
  // The cluster never starts a pod again, so no two write one folder. Nor does the end of one end the others.
  spec[pods > 1 ? "backoffLimitPerIndex" : "backoffLimit"] = 0;
  if (pods == 1) {
    spec["podFailurePolicy"]["rules"][0]["action"] = "FailJob";  // which tells the cause once the pod is gone
    spec["podFailurePolicy"]["rules"][0]["onPodConditions"][0] = {{"type", "DisruptionTarget"}, {"status", "True"}};
  }
  return job;
}

}  // namespace rrun::kube
