#pragma once

#include "base/process.hpp"
#include "target/kube/objects.hpp"

namespace rrun::kube {

struct Place {
  std::string context;
  std::string name_space;
  std::string server;  // as the context named it at the launch

  // Stands for a cloud's region. The name of a namespace has no slash.
  [[nodiscard]] std::string name() const { return context + "/" + name_space; }
};

// What is empty is as kubectl would choose it. Asks no server. Nothing if kubectl has no context at all.
std::optional<Place> find_place(const std::string& context, const std::string& name_space);
Place require_place(const std::string& context, const std::string& name_space);

// The entry under `users` in the kubeconfig, with its keys.
Json login_for(const Place& place);

// How a controller in a pod gets a kubeconfig, which it keeps in memory.
namespace in_pod {
inline constexpr const char* kConfig = "/dev/shm/rrun-kubeconfig";
inline constexpr const char* kLogin = "RRUN_CARRIED_KUBE_LOGIN";
inline constexpr const char* kContext = "RRUN_KUBE_CONTEXT";
}  // namespace in_pod
inline constexpr const char* kNamespaceVariable = "RRUN_KUBE_NAMESPACE";

// For a call that has failed with these words. Pure.
Error explain_failure(const Place& place, const Finished& call);

// The user's own kubectl, aimed at one namespace. Any thread may use it.
class Kubectl {
 public:
  explicit Kubectl(Place place, CancelCheck cancel_check = {}, Seconds time_limit = 1min)
      : place_(std::move(place)), cancel_check_(std::move(cancel_check)), time_limit_(time_limit) {}

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] Command command(const Words& arguments) const;
  [[nodiscard]] Finished try_to(const Words& arguments, const std::string& input = "") const;
  // Returns what it has printed, as JSON if it is that.
  Json run(const Words& arguments, const std::string& input = "") const;  // NOLINT(modernize-use-nodiscard)

  // Past kubectl's own checks, which would first download the cluster's schema. The server makes them too.
  [[nodiscard]] Finished try_to_create(const Json& object, bool is_dry_run) const;
  // False if it is gone.
  bool patch(const std::string& kind_and_name, const Json& change) const;  // NOLINT(modernize-use-nodiscard)

  // The Jobs, pods and claims that a selector of labels chooses.
  [[nodiscard]] Json list(const std::string& selector) const;
  // The first of those pods that `is_wanted`, now or after a change. Null if there is none in time.
  [[nodiscard]] Json wait_for_pod(const std::string& selector, Seconds patience,
                                  const std::function<bool(const Json&)>& is_wanted) const;
  // Oldest first. None if they may not be read.
  [[nodiscard]] Json events_of(const std::string& name) const;

  [[nodiscard]] std::string user_name() const;
  // `someone` is another user, or empty.
  [[nodiscard]] bool may(const std::string& verb, const std::string& resource, const std::string& someone = "") const;

 private:
  Place place_;
  CancelCheck cancel_check_;
  Seconds time_limit_;
};

}  // namespace rrun::kube
