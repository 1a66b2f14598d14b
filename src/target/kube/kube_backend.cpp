#include "target/kube/kube_backend.hpp"

#include <future>

#include "target/kube/discovery.hpp"
#include "target/kube/options.hpp"
#include "target/kube/planning.hpp"
#include "target/kube/pod_machine.hpp"

namespace rrun::kube {
namespace {

constexpr const char* kControllerImage = "alpine/kubectl:1.34.1";

std::string check_permissions(const Kubectl& kubectl) {
  const std::vector<std::pair<Words, std::string>> needs = {
      {{"create", "list", "get", "patch", "delete"}, "jobs"},
      {{"list", "get", "watch", "delete"}, "pods"},
      {{"create", "get"}, "pods --subresource=exec"},
      {{"create", "list", "get", "patch", "delete"}, "persistentvolumeclaims"},
      {{"list"}, "events"},
      {{"get"}, "namespaces/" + kubectl.place().name_space}};
  Words missing;
  for (const auto& need : needs) {
    std::vector<std::future<bool>> answers = each_of(need.first, [&](const std::string& verb) {
      return std::async(std::launch::async,
                        [&kubectl, &need, verb] { return Kubectl(kubectl.place()).may(verb, need.second); });
    });
    for (std::size_t at = 0; at < answers.size(); ++at) {
      if (!answers[at].get())
        missing.push_back(need.first[at] + " " + replace_all(need.second, " --subresource=", "/"));
    }
  }
  if (missing.empty()) return "all that rrun needs";
  throw Error("you may not " + join(missing, ", "),
              "Ask for those, or for the role `edit`, in the namespace " + kubectl.place().name_space + ".");
}

class KubeBackend : public Backend {
 public:
  [[nodiscard]] const Traits& traits() const override {
    static constexpr Traits kTraits{.name = "Kubernetes",
                                    .spelling = "k8s",
                                    .cloud = "Kubernetes",
                                    .machine_id_prefix = "rrun-",
                                    .controller_name = "k8s",
                                    .is_acquired = true,
                                    .is_container = true,
                                    .owns_devices = true,
                                    .has_default_image = true,
                                    .can_park = true};
    return kTraits;
  }

  [[nodiscard]] bool recognises(std::string_view target) const override { return target == "k8s"; }

  [[nodiscard]] std::string advice_for(std::string_view target) const override {
    return contains_any(to_lower(target), {"k8", "kube"}) ? "Did you mean k8s? --context and --namespace say where."
                                                          : "";
  }

  [[nodiscard]] std::vector<Option> options() const override { return kube::options(); }
  void check_job(const Job& job) const override { check_options(job); }

  [[nodiscard]] Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const override {
    return plan_pods(job, std::move(machine), planning);
  }

  [[nodiscard]] std::unique_ptr<Machine> open(const MachineContext& context,
                                              const MachineRecord& machine) const override {
    return std::make_unique<PodMachine>(context, machine);
  }

  [[nodiscard]] std::vector<Check> examine(const Job& job, const Home& home,
                                           const CancelCheck& cancel_check) const override {
    if (!recognises(job.on)) return {};
    std::optional<Kubectl> kubectl;
    Proposal proposal;
    const std::vector<std::pair<const char*, std::function<std::string()>>> steps = {
        {"kubectl",
         [&] {
           return printable(
               kubectl.emplace(require_place(job.cloud.option("context"), job.cloud.option("namespace")), cancel_check)
                   .place()
                   .name());
         }},
        {"login", [&] { return printable(kubectl->user_name()); }},
        {"permissions", [&] { return check_permissions(*kubectl); }},
        {"pod",
         [&] {
           return (proposal = plan(job, {}, {home, cancel_check})).description.front();
         }},
        {"storage", [&] {
           return proposal.machine.plan.spot ? "no default class, so results do not outlast a pod"
                                             : "results stay on a claim";
         }}};
    return run_checks_in_turn(steps, job.on);
  }

  [[nodiscard]] Discovery discover(const SearchScope& scope, const CancelCheck& cancel_check) const override {
    return find_by_labels(scope, cancel_check);
  }

  void choose_controller(Job& controller, const Job& work) const override {
    controller.image = environment_value("RRUN_KUBECTL_IMAGE").value_or(kControllerImage);
    controller.cloud = {.disk_gib = work.cloud.disk_gib};
    controller.cloud.set(kIsController, "yes");
    for (const char* key : {"context", "namespace", "pod_template"}) controller.cloud.set(key, work.cloud.option(key));
  }

  [[nodiscard]] Variables variables_for_controller(const MachineRecord& planned, bool is_pod) const override {
    const Place place = PodRecord::of(planned).place;
    Variables variables = {{"RRUN_OWNER", planned.plan.owner}, {kNamespaceVariable, place.name_space}};
    if (is_pod) variables.insert({{"KUBECONFIG", in_pod::kConfig}, {in_pod::kContext, place.context}});
    return variables;
  }

  [[nodiscard]] Variables secrets_for_controller(const MachineRecord& own) const override {
    const PodRecord record = PodRecord::of(own);
    const Json login = record.carries_login
                           ? login_for(record.place)
                           : Json{{"tokenFile", "/var/run/secrets/kubernetes.io/serviceaccount/token"}};
    return {{in_pod::kLogin, to_json_text(login)}};
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<KubeBackend>(); }

}  // namespace rrun::kube
