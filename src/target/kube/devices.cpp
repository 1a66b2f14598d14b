#include "target/kube/devices.hpp"

#include "accel/vendor.hpp"

namespace rrun::kube {
namespace {

struct Model {
  std::string_view name;
  std::string_view products;      // as NVIDIA's GPU Feature Discovery labels a node
  std::string_view accelerators;  // as GKE does
  std::string_view at_coreweave = {};
};

// A user with only a namespace cannot list the nodes, so their labels have to be guessed.
constexpr std::array<Model, 11> kModels = {{
    {"t4", "Tesla-T4", "nvidia-tesla-t4"},
    {"v100", "Tesla-V100-SXM2-16GB Tesla-V100-SXM2-32GB Tesla-V100-PCIE-16GB Tesla-V100-PCIE-32GB",
     "nvidia-tesla-v100"},
    {"a10g", "NVIDIA-A10G", ""},
    {"l4", "NVIDIA-L4", "nvidia-l4"},
    {"l40s", "NVIDIA-L40S", ""},
    {"a100", "NVIDIA-A100-SXM4-40GB NVIDIA-A100-SXM4-80GB NVIDIA-A100-PCIE-40GB NVIDIA-A100-80GB-PCIe",
     "nvidia-tesla-a100 nvidia-a100-80gb", "A100_NVLINK_80GB A100_PCIE_80GB"},
    {"a100-40gb", "NVIDIA-A100-SXM4-40GB NVIDIA-A100-PCIE-40GB", "nvidia-tesla-a100"},
    {"a100-80gb", "NVIDIA-A100-SXM4-80GB NVIDIA-A100-80GB-PCIe", "nvidia-a100-80gb", "A100_NVLINK_80GB A100_PCIE_80GB"},
    {"h100", "NVIDIA-H100-80GB-HBM3 NVIDIA-H100-PCIe NVIDIA-H100-NVL", "nvidia-h100-80gb nvidia-h100-mega-80gb",
     "H100_NVLINK_80GB"},
    {"h200", "NVIDIA-H200 NVIDIA-H200-NVL", "nvidia-h200-141gb"},
    {"b200", "NVIDIA-B200", "nvidia-b200"},
}};

const Variables kResources = {{"nvidia", "nvidia.com/gpu"},
                              {"amd", "amd.com/gpu"},
                              {"gaudi", "habana.ai/gaudi"},
                              {"neuron", "aws.amazon.com/neuron"}};

std::map<std::string, Words> labels_for(const std::string& vendor, const std::string& type) {
  if (vendor == "amd") {
    const std::string product = "AMD_Instinct_" + to_upper(type);
    return {{"amd.com/gpu.product-name", {type, product, product + "_OAM"}}};
  }
  if (vendor != "nvidia") return {};
  const std::string upper = to_upper(type);
  const std::string lower = to_lower(type);
  const auto* model = std::ranges::find(kModels, lower, &Model::name);
  const bool is_known = model != kModels.end();
  return {{"nvidia.com/gpu.product", is_known ? split(model->products, ' ') : Words{type, "NVIDIA-" + upper}},
          {"cloud.google.com/gke-accelerator", split(is_known ? model->accelerators : "", ' ') + Words{type}},
          {"gpu.nvidia.com/model", split(is_known ? model->at_coreweave : "", ' ') + Words{upper}},
          {"nebius.com/gpu-name", {upper}},
          // These two are known before a node exists, so that one is made.
          {"karpenter.k8s.aws/instance-gpu-name", {lower}},
          {"eks.amazonaws.com/instance-gpu-name", {lower}}};
}

}  // namespace

DeviceRequest devices_for(const Job& job) {
  const std::string type = job.cloud.option("gpu");
  DeviceRequest devices{.count = job.devices.value_or(type.empty() ? 0 : 1)};
  if (devices.count == 0) return devices;
  devices.vendor = vendor_named_by(type);
  devices.resource = contains(type, "/") ? type : kResources.at(devices.vendor);
  devices.name = type.empty() ? "GPU" : type;
  if (!type.empty() && !contains(type, "/") && to_lower(type) != devices.vendor)
    devices.labels = labels_for(devices.vendor, type);
  return devices;
}

void tolerate(Json& pod, const DeviceRequest& devices) {
  if (devices.count > 0)
    pod["spec"]["tolerations"].push_back({{"key", devices.resource}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
}

void ask_for(Json& pod, const DeviceRequest& devices) {
  if (devices.count == 0) return;
  pod["spec"]["containers"][0]["resources"]["limits"][devices.resource] = std::to_string(devices.count);
  if (devices.labels.empty()) return;
  // Any term may hold, with all of its expressions. So each of the template's is paired with each of ours.
  Json& terms =
      pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
  const Json given = terms.empty() ? Json::array({Json::object()}) : terms;
  terms = Json::array();
  for (const auto& [label, values] : devices.labels) {
    for (Json term : given) {
      term["matchExpressions"].push_back({{"key", label}, {"operator", "In"}, {"values", values}});
      terms.push_back(term);
    }
  }
}

}  // namespace rrun::kube
