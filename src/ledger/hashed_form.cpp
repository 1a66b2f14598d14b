#include "ledger/hashed_form.hpp"

#include "base/codec.hpp"
#include "ledger/record_codec.hpp"

namespace rrun {

// These lists never change. A later key that matters to a hash is added below them, and only where the job sets it.
std::string hashed_form(const Job& job) {
  const auto pick = [](const Json& all, std::string_view keys) {
    Json picked;
    for (const std::string& key : split(keys, ' ')) picked[key] = all.value(key, Json(""));
    return picked;
  };
  const Json all = job;
  Json form = pick(all,
                   "command script params on name source excludes outputs results mirror image docker_args "
                   "runtime_args setup remote_dir env env_file secrets boot_timeout hold grace had_tokens devices "
                   "all_devices launcher procs nodes inputs store idle_timeout retries wait_for_capacity keep "
                   "keep_on_failure ports jupyter");
  form["limits"] = pick(all.at("limits"), "max_time max_cost");
  form["aws"] = pick(all.at("aws"),
                     "region profile ami ssh_user disk_gib subnet security_group ssh_cidr tags instance_profile "
                     "tunnel capacity_reservation spot");
  for (const char* later : {"hydra_params", "git", "deps", "dockerfile", "entrypoint"}) {
    const Json& value = all.at(later);
    if (value.is_string() ? !is_one_of(value.get<std::string>(), {"", "none"}) : value != false) form[later] = value;
  }
  for (const char* later : {"kms_key", "gpu"}) {
    if (const std::string value = job.cloud.option(later); !value.empty()) form["aws"][later] = value;
  }
  return to_cbor(form);
}

}  // namespace rrun
