#include "support.hpp"
#include "target/kube/devices.hpp"
#include "target/kube/manifests.hpp"
#include "target/kube/sighting.hpp"

namespace rrun::kube {
namespace {

Job job_for(const std::string& gpu, std::optional<int> devices = {}) {
  Job job{.devices = devices};
  job.cloud.set("gpu", gpu);
  return job;
}

// `more` holds further keys, in JSON.
Json object_named(const std::string& kind, const std::string& name, const std::string& more = "{}") {
  Json object = {{"kind", kind},
                 {"metadata", {{"name", name}, {"labels", {{"job-name", name.substr(0, name.rfind('-'))}}}}}};
  if (kind == "Pod" && !contains(name, "-w")) object["metadata"]["labels"]["job-name"] = "rrun-a";
  object.merge_patch(Json::parse(more));
  return object;
}

Json first_pod(const std::string& more) { return object_named("Pod", "rrun-a-0-x", more); }
Json first_job(const std::string& more = "{}") { return object_named("Job", "rrun-a", more); }
Json failed_job(const std::string& reason) {
  return first_job(R"({"status": {"failed": 1, "conditions": [{"type": "Failed", "status": "True", "reason": ")" +
                   reason + R"("}]}})");
}
Json kept_claim() {
  return object_named("PersistentVolumeClaim", "rrun-a-0-x-rrun",
                      R"({"metadata": {"ownerReferences": [{"kind": "Namespace"}]}})");
}

constexpr const char* kRuns =
    R"({"status": {"phase": "Running", "containerStatuses": [{"name": "job", "state": {"running": {}}}]}})";

Json disrupted_pod(const std::string& reason) {
  Json pod = first_pod(kRuns);
  pod["status"]["conditions"][0] = {{"type", "DisruptionTarget"}, {"status", "True"}, {"reason", reason}};
  return pod;
}

Sighting seen_among(const std::vector<Json>& objects) { return sight(objects, "rrun-a", 0); }

TEST(Pod, AsksForEachVendorsResource) {
  const Variables resources = {{"", "nvidia.com/gpu"},
                               {"H100", "nvidia.com/gpu"},
                               {"gaudi", "habana.ai/gaudi"},
                               {"MI300X", "amd.com/gpu"},
                               {"trainium", "aws.amazon.com/neuron"},
                               {"nvidia.com/mig-1g.10gb", "nvidia.com/mig-1g.10gb"}};
  for (const auto& [gpu, resource] : resources) {
    const Job job = job_for(gpu, 2);
    const Json pod = work_pod(plain_pod(job, "image", false), job);
    EXPECT_EQ(field(pod, "spec/containers/0/resources/limits"), Json({{resource, "2"}})) << gpu;
    EXPECT_EQ(field(pod, "spec/affinity").is_null(), !is_one_of(gpu, {"H100", "MI300X"})) << gpu;
    EXPECT_FALSE(
        contains(to_json_text(field(small_pod(plain_pod(job, "image", false), job), "spec/containers")), resource));
  }
}

TEST(Pod, KeepsTheTemplatesAffinityBesideThatOfItsGpu) {
  const Json::json_pointer terms(
      "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms");
  Json pod = plain_pod({}, "image", false);
  pod[terms] = Json::parse(R"([{"matchExpressions": [{"key": "zone"}]}])");
  pod = work_pod(pod, job_for("L4"));
  ASSERT_EQ(pod[terms].size(), 6);
  for (const Json& term : pod[terms])
    EXPECT_TRUE(term["matchExpressions"].size() == 2 && text_at(term, "matchExpressions/0/key") == "zone");
}

TEST(Pod, FindsItsGpuByEachCloudsLabel) {
  const auto labels = devices_for(job_for("h100")).labels;
  const Variables nodes = {{"nvidia.com/gpu.product", "NVIDIA-H100-80GB-HBM3"},
                           {"cloud.google.com/gke-accelerator", "nvidia-h100-80gb"},
                           {"gpu.nvidia.com/model", "H100_NVLINK_80GB"},
                           {"nebius.com/gpu-name", "H100"},
                           {"karpenter.k8s.aws/instance-gpu-name", "h100"}};
  for (const auto& [label, value] : nodes) EXPECT_TRUE(has(labels.at(label), value)) << label;
  EXPECT_FALSE(has(devices_for(job_for("A100-80GB")).labels.at("karpenter.k8s.aws/instance-gpu-name"), "a100"));
}

TEST(Pod, IsParkedOnlyWhileAClaimHoldsResults) {
  const Json done = first_pod(R"({"status": {"phase": "Succeeded"}})");
  const Json own_claim = object_named("PersistentVolumeClaim", "rrun-a-0-x-rrun");
  EXPECT_EQ(seen_among({first_job()}).state(), "pending");
  EXPECT_EQ(seen_among({first_job(), first_pod(kRuns), kept_claim()}).state(), "running");
  EXPECT_EQ(seen_among({first_job(), done, kept_claim()}).state(), "stopped");
  EXPECT_EQ(seen_among({kept_claim()}).state(), "stopped");
  EXPECT_EQ(seen_among({first_job(), done, own_claim}).state(), "terminated");
  EXPECT_EQ(seen_among({first_job(), disrupted_pod("DeletionByTaintManager"), kept_claim()}).state(), "stopped");
  EXPECT_EQ(seen_among({first_job(), object_named("Pod", "rrun-a-0-y", kRuns), kept_claim()}).state(), "stopped");
  EXPECT_EQ(
      seen_among({done, kept_claim(), object_named("Job", "rrun-a-0-w2"), object_named("Pod", "rrun-a-0-w2-z", kRuns)})
          .state(),
      "running");
  EXPECT_EQ(sight(std::vector{first_pod(kRuns), kept_claim()}, "rrun-a", 1).state(), "terminated");
}

TEST(Pod, GoesOnOnlyIfTheClusterTookIt) {
  const Json deleted = first_pod(R"({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})");
  const std::vector<std::tuple<std::vector<Json>, std::string, bool>> cases = {
      {{first_job(), disrupted_pod("EvictionByEvictionAPI")}, "was evicted", true},
      {{first_job(), disrupted_pod("PreemptionByScheduler")}, "was preempted", true},
      {{first_job(), disrupted_pod("DeletionByPodGC")}, "lost its node", true},
      {{failed_job("PodFailurePolicy")}, "evicted or preempted", true},
      {{first_job(R"({"spec": {"suspend": true}})"), deleted}, "suspended", true},
      {{failed_job("DeadlineExceeded")}, "deadline", false},
      {{failed_job("BackoffLimitExceeded")}, "not through rrun", false},
      {{deleted}, "not through rrun", false},
      {{kept_claim()}, "no longer tells why", false},
      {{first_pod(
           R"({"status": {"reason": "Evicted", "message": "Pod ephemeral local storage usage exceeds the total limit"}})")},
       "node's disk",
       false}};
  for (const auto& [objects, words, goes_on] : cases) {
    const Stop stop = why_stopped(seen_among(objects));
    EXPECT_TRUE(contains(stop.why.message, words) && stop.was_taken == goes_on) << words << ": " << stop.why.message;
  }
  EXPECT_TRUE(
      why_stopped(
          seen_among({first_pod(
              R"({"status": {"containerStatuses": [{"name": "job", "state": {"terminated": {"reason": "OOMKilled"}}}]}})")}))
          .ran_out_of_memory);
  EXPECT_FALSE(why_stopped(seen_among({first_job(), first_pod(R"({"status": {"phase": "Succeeded"}})")})).why);
}

TEST(Pod, WaitsOnlyForWhatMayCome) {
  using enum Wait::Kind;
  const auto wait_for = [](const std::string& message, const char* event = "") {
    Json pod = first_pod("{}");
    pod["status"]["conditions"][0] = {{"type", "PodScheduled"}, {"status", "False"}, {"message", message}};
    return why_waiting(seen_among({first_job(), pod}), Json::array({{{"reason", event}, {"message", "soon"}}}), 1).kind;
  };
  const std::string head =
      "0/2 nodes are available: 2 Insufficient nvidia.com/gpu. preemption: 0/2 nodes are available: ";
  EXPECT_EQ(wait_for(head + "2 No preemption victims found for incoming pod."), kQueued);
  EXPECT_EQ(
      wait_for(head + "1 No preemption victims found for incoming pod, 1 Preemption is not helpful for scheduling."),
      kQueued);
  EXPECT_EQ(wait_for(head + "2 Preemption is not helpful for scheduling."), kDoubtful);
  EXPECT_EQ(wait_for(head + "2 Preemption is not helpful for scheduling.", "TriggeredScaleUp"), kQueued);
  EXPECT_EQ(why_waiting(seen_among({first_job(R"({"spec": {"suspend": true}})")}), {}, 1).kind, kQueued);

  const std::string quota =
      "exceeded quota: q, requested: a=2,memory=1Gi, used: a=3,memory=0, limited: a=4,memory=2048Mi";
  EXPECT_EQ(why_refused(quota, 2).kind, kQueued);
  EXPECT_EQ(why_refused(quota, 3).kind, kHopeless);
}

TEST(Kubectl, FailsInWaysThatMayPassOrNot) {
  using enum Error::Kind;
  const std::map<std::string, Error::Kind> kinds = {
      {"E0101 log line\nThe connection to the server x was refused - did you specify the right host or port?",
       kOffline},
      {"Unable to connect to the server: getting credentials: exec: executable gke-gcloud-auth-plugin failed",
       kCredentials},
      {"error: You must be logged in to the server (Unauthorized)", kCredentials},
      {"Error from server (TooManyRequests): please try again later", kPassing},
      {"Error from server (Forbidden): pods \"connect\" is forbidden", kLasting}};
  for (const auto& [said, kind] : kinds) EXPECT_EQ(explain_failure({}, {1, "", said}).kind(), kind) << said;
}

}  // namespace
}  // namespace rrun::kube
