#include "control/carrying.hpp"

#include <set>

#include "job/carried.hpp"
#include "target/registry.hpp"
#include "transfer/registry_login.hpp"

namespace rrun {

std::vector<Job> jobs_to_come(Ledger& ledger, const RunRecord& root) {
  if (!root.is_series()) return {root.job};
  std::vector<Job> jobs;
  for_each_member(ledger, root.id, [&](const Member& member) {
    if (member.state == Member::State::kPending) jobs.push_back(member.job);
  });
  return jobs;
}

void carry_secrets(Payload& payload, const std::vector<Job>& jobs, const CancelCheck& cancel_check) {
  std::set<std::string> prefixes;
  std::set<std::string> images = {"", "none", "auto"};
  for (const Job& job : jobs) {
    if (images.insert(job.image).second) payload.variables.merge(login_to_carry(job.image, cancel_check));
    const std::string prefix = carried::secrets_prefix(job);
    if (!prefixes.insert(prefix).second) continue;
    for (const auto& [name, value] : resolve_payload(job, current_environment()).variables) {
      if (is_secret(job, name, value)) payload.variables[prefix + name] = value;
    }
  }
  if (!payload.notify.empty()) payload.variables[carried::kNotify] = join(payload.notify, "\n");
}

Payload payload_for(Ledger& ledger, const RunRecord& run) {
  Payload payload = resolve_payload(run.job, current_environment());
  if (run.kind != RunKind::kController) return payload;
  carry_secrets(payload, jobs_to_come(ledger, ledger.run(run.series_id)), {});
  payload.variables.merge(backend_for(run.job.on).secrets_for_controller(ledger.machine(run.machine_id)));
  return payload;
}

}  // namespace rrun
