#pragma once

#include "target/backend.hpp"
#include "target/kube/kubectl.hpp"

namespace rrun::kube {

inline constexpr const char* kIsController = "is_controller";  // among the options of its job

// Has the cluster try the pod and its claim, which creates nothing.
Proposal plan_pods(const Job& job, MachineRecord machine, const Planning& planning);

// $RRUN_OWNER, else the name by which the cluster knows the user.
std::string owner_in(const Kubectl& kubectl);

}  // namespace rrun::kube
