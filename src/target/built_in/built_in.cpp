#include "target/built_in/built_in.hpp"

#include "target/ec2/ec2_backend.hpp"
#include "target/host/host_backend.hpp"
#include "target/kube/kube_backend.hpp"
#include "target/slurm/slurm_backend.hpp"

namespace rrun {

Backends built_in_backends() {
  Backends backends;
  backends.push_back(make_local_backend());
  backends.push_back(make_ssh_backend());
  backends.push_back(slurm::make_backend());
  backends.push_back(ec2::make_backend());
  backends.push_back(kube::make_backend());
  return backends;
}

}  // namespace rrun
