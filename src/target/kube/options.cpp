#include "target/kube/options.hpp"

#include "base/files.hpp"
#include "job/values.hpp"
#include "target/shared_options.hpp"
#include "text/text_file.hpp"

namespace rrun::kube {
namespace {

std::string checked_object_name(const std::string& text, std::string_view what) {
  checked::require(is_plain(text, "-.") && text == to_lower(text) && !text.starts_with('-'), text, what,
                   "It has only lower-case letters, digits and dashes.");
  return text;
}

// The job holds its text, so that a retry, a controller or another computer needs no file.
std::string template_in(const Setting& setting) {
  if (contains(setting.value, "\n") || setting.value.starts_with('{')) return setting.value;
  const std::string text = read_text_file(resolve_path(checked::not_empty(setting.value), setting.folder));
  if (trim(text).empty())
    throw Error(fmt::format("{} is empty", in_quotes(setting.value)), "Write a part of a Pod in it.");
  if (const auto cut = text.find("\n---", text.find(':')); cut != std::string::npos && contains(text.substr(cut), ":"))
    throw Error(fmt::format("{} has several documents", in_quotes(setting.value)), "Keep only the Pod.");
  return text + "\n";
}

}  // namespace

std::vector<Option> options() {
  using enum Option::Shape;
  using R = LaunchRequest&;
  using S = const Setting&;
  return std::vector<Option>{
             {"context", kSingle, "NAME", "The context in your kubeconfig (default: the current one)",
              [](R r, S s) { r.job.cloud.set("context", checked::not_empty(s.value)); }},
             {"namespace", kSingle, "NAME", "The namespace (default: that of the context)",
              [](R r, S s) { r.job.cloud.set("namespace", checked_object_name(s.value, "the name of a namespace")); }},
             {"pod_template", kSingle, "FILE",
              "A part of a Pod to lay over rrun's, for tolerations, volumes, labels or a service account\n"
              "It is merged as `kubectl patch` merges. The job's container is named `job`, and its volume `rrun`. The "
              "Job gets the labels too, as Kueue wants. In place of a file's name, give its text.",
              [](R r, S s) { r.job.cloud.set("pod_template", template_in(s)); }},
             {"cache_claim", kSingle, "NAME",
              "A claim of yours on which environments and downloads last from run to run\n"
              "Pods that run at once need one with `ReadWriteMany`, on a file system with locks.",
              [](R r, S s) { r.job.cloud.set("cache_claim", checked_object_name(s.value, "the name of a claim")); }},
         } +
         node_options() + acquiring_options();
}

void check_options(const Job& job) {
  const auto refuse_if = [](bool holds, const char* problem, const char* cure) {
    if (holds) throw Error(problem, cure);
  };
  refuse_if(!job.dockerfile.empty(), "a cluster has no Docker to build --dockerfile with",
            "Build and push it elsewhere, and give --image; or use --deps.");
  refuse_if(job.entrypoint, "rrun cannot see the entry point of a pod's image",
            "Put it at the start of the command, and leave --entrypoint out.");
  refuse_if(job.image == "none", "a pod needs an image", "Name one with --image, or give --image auto.");
  refuse_if(job.all_devices, "a pod has to ask for a number of devices", "Give --devices N.");
  refuse_if(job.devices == 0 && !job.cloud.option("gpu").empty(), "--gpu and --devices 0 contradict", "Give only one.");
}

}  // namespace rrun::kube
