#include "ledger/record_codec.hpp"

#include "base/codec.hpp"

namespace rrun {

void name_keys(Limits& it, Keys& key) {
  key("max_time", it.max_time);
  key("max_cost", it.max_cost);
}

void name_keys(AwsOptions& it, Keys& key) {
  key("region", it.region);
  key("profile", it.profile);
  key("ami", it.ami);
  key("ssh_user", it.ssh_user);
  key("disk_gib", it.disk_gib);
  key("subnet", it.subnet);
  key("security_group", it.security_group);
  key("ssh_cidr", it.ssh_cidr);
  key("tags", it.tags);
  key("instance_profile", it.instance_profile);
  key("tunnel", it.tunnel);
  key("capacity_reservation", it.capacity_reservation);
  key("spot", it.spot);
}

void name_keys(Job& it, Keys& key) {
  key("command", it.command);
  key("script", it.script);
  key("params", it.params);
  key("on", it.on);
  key("name", it.name);
  key("source", it.source);
  key("excludes", it.excludes);
  key("outputs", it.outputs);
  key("results", it.results);
  key("mirror", it.mirror);
  key("image", it.image);
  key("docker_args", it.docker_args);
  key("runtime_args", it.runtime_args);
  key("setup", it.setup);
  key("remote_dir", it.remote_dir);
  key("env", it.env);
  key("env_file", it.env_file);
  key("secrets", it.secrets);
  key("limits", it.limits);
  key("boot_timeout", it.boot_timeout);
  key("hold", it.hold);
  key("grace", it.grace);
  key("aws", it.aws);
  key("had_tokens", it.had_tokens);
  key("devices", it.devices);
  key("all_devices", it.all_devices);
  key("launcher", it.launcher);
  key("procs", it.procs);
  key("nodes", it.nodes);
  key("inputs", it.inputs);
  key("store", it.store);
  key("idle_timeout", it.idle_timeout);
  key("retries", it.retries);
  key("wait_for_capacity", it.wait_for_capacity);
  key("keep", it.keep);
  key("keep_on_failure", it.keep_on_failure);
  key("ports", it.ports);
  key("jupyter", it.jupyter);
  key("checkpoints", it.checkpoints);
}

void name_keys(Problem& it, Keys& key) {
  key("message", it.message);
  key("cure", it.cure);
}

void name_keys(Lifecycle& it, Keys& key) {
  key("stage", it.stage);
  key("outcome", it.outcome);
  key("job_exit_code", it.job_exit_code);
  key("error", it.error);
  key("parked", it.parked);
  key("results_lost", it.results_lost);
  key("created_at", it.created_at);
  key("started_at", it.started_at);
  key("ended_at", it.ended_at);
  key("released_at", it.released_at);
  key("interrupted_at", it.interrupted_at);
  key("between_attempts", it.between_attempts);
}

void name_keys(MeetingPlace& it, Keys& key) {
  key("address", it.address);
  key("ports", it.ports);
  key("procs", it.procs);
}

void name_keys(Request& it, Keys& key) {
  key("asked", it.asked);
  key("answered", it.answered);
  key("problem", it.problem);
}

void name_keys(RunRecord& it, Keys& key) {
  key("id", it.id);
  key("job", it.job);
  key("life", it.life);
  key("machine_id", it.machine_id);
  key("attempts", it.attempts);
  key("start_failed", it.start_failed);
  key("image", it.image);
  key("upload_bytes", it.upload_bytes);
  key("result_files", it.result_files);
  key("result_bytes", it.result_bytes);
  key("busy_files", it.busy_files);
  key("trouble", it.trouble);
  key("fetch", it.fetch);
  key("extend", it.extend);
  key("extend_disk_gib", it.extend_disk_gib);
  key("limits_before_extend", it.limits_before_extend);
  key("needs_credentials", it.needs_credentials);
  key("failed_rank", it.failed_rank);
  key("rank_failed_at", it.rank_failed_at);
  key("diagnosis", it.diagnosis);
  key("lead_id", it.lead_id);
  key("node", it.node);
  key("group_key", it.group_key);
  key("meeting_place", it.meeting_place);
  key("stopped_by_other_node", it.stopped_by_other_node);
  key("kind", it.kind);
  key("machine_was_taken", it.machine_was_taken);
  key("attempt_started_at", it.attempt_started_at);
  key("ran_before", it.ran_before);
  key("stdout_before", it.stdout_before);
  key("stderr_before", it.stderr_before);
  key("samples_before", it.samples_before);
  key("workspace", it.workspace);
  key("setup_key", it.setup_key);
  key("overlays", it.overlays);
  key("only_in_store", it.only_in_store);
  key("downloaded_bytes", it.downloaded_bytes);
  key("resume", it.resume);
  key("is_set_up", it.is_set_up);
  key("is_synced", it.is_synced);
  key("jupyter_port", it.jupyter_port);
  key("series_id", it.series_id);
  key("parallel", it.parallel);
  key("reruns", it.reruns);
  key("holder_id", it.holder_id);
  key("holder_attempt", it.holder_attempt);
  key("share_of_holder", it.share_of_holder);
  key("may_be_repeated", it.may_be_repeated);
  key("asked_for_at", it.asked_for_at);
  key("setback", it.setback);
  key("busy_names", it.busy_names);
}

void name_keys(Member& it, Keys& key) {
  key("number", it.number);
  key("name", it.name);
  key("params", it.params);
  key("job", it.job);
  key("snapshot", it.snapshot);
  key("setup_key", it.setup_key);
  key("upload_bytes", it.upload_bytes);
  key("fit", it.fit);
  key("state", it.state);
  key("run_id", it.run_id);
  key("why_skipped", it.why_skipped);
  key("skipped_as", it.skipped_as);
  key("fingerprint", it.fingerprint);
}

void name_keys(Charge& it, Keys& key) {
  key("kind", it.kind);
  key("hourly_usd", it.hourly_usd);
  key("from", it.from);
  key("to", it.to);
  key("end_unseen", it.end_unseen);
  key("least", it.least);
  key("saved_hourly_usd", it.saved_hourly_usd);
  key("may_last_to", it.may_last_to);
}

void name_keys(Bill& it, Keys& key) {
  key("charges", it.charges);
  key("power_off_by", it.power_off_by);
}

void name_keys(InstancePlan& it, Keys& key) {
  key("region", it.region);
  key("profile", it.profile);
  key("account", it.account);
  key("owner", it.owner);
  key("type", it.type);
  key("architecture", it.architecture);
  key("vcpus", it.vcpus);
  key("network_cards", it.network_cards);
  key("vendor", it.vendor);
  key("device_name", it.device_name);
  key("devices", it.devices);
  key("ami", it.ami);
  key("ami_name", it.ami_name);
  key("ssh_user", it.ssh_user);
  key("root_device", it.root_device);
  key("disk_gib", it.disk_gib);
  key("vpc", it.vpc);
  key("subnets", it.subnets);
  key("owns_group", it.owns_group);
  key("cidr", it.cidr);
  key("cidr_follows_caller", it.cidr_follows_caller);
  key("compute_hourly_usd", it.compute_hourly_usd);
  key("disk_usd_per_gib_month", it.disk_usd_per_gib_month);
  key("cpu_surcharge_hourly_usd", it.cpu_surcharge_hourly_usd);
  key("nodes", it.nodes);
  key("has_placement_group", it.has_placement_group);
  key("has_efa", it.has_efa);
  key("first_card_lacks_efa", it.first_card_lacks_efa);
  key("zones", it.zones);
  key("has_public_address", it.has_public_address);
  key("tunnel", it.tunnel);
  key("instance_profile", it.instance_profile);
  key("capacity_reservation", it.capacity_reservation);
  key("is_capacity_block", it.is_capacity_block);
  key("spot", it.spot);
  key("spot_hourly_usd", it.spot_hourly_usd);
}

void name_keys(InstanceState& it, Keys& key) {
  key("group_asked_at", it.group_asked_at);
  key("group", it.group);
  key("group_ready", it.group_ready);
  key("zones_refused", it.zones_refused);
  key("launch_asked_at", it.launch_asked_at);
  key("id", it.id);
  key("state", it.state);
  key("type", it.type);
  key("address", it.address);
  key("volume", it.volume);
  key("restarted", it.restarted);
  key("placement_asked", it.placement_asked);
  key("batch", it.batch);
  key("alternative", it.alternative);
  key("launches", it.launches);
  key("attempt", it.attempt);
  key("first_asked_at", it.first_asked_at);
  key("is_waiting", it.is_waiting);
  key("end_reason", it.end_reason);
}

void name_keys(Refusal& it, Keys& key) {
  key("region", it.region);
  key("type", it.type);
  key("zone", it.zone);
  key("why", it.why);
  key("cure", it.cure);
  key("may_pass", it.may_pass);
  key("quota", it.quota);
  key("vcpus", it.vcpus);
  key("is_from_planning", it.is_from_planning);
}

void name_keys(MachineRecord& it, Keys& key) {
  key("id", it.id);
  key("run_id", it.run_id);
  key("target", it.target);
  key("remote_dir", it.remote_dir);
  key("holds_run", it.holds_run);
  key("plan", it.plan);
  key("instance", it.instance);
  key("bill", it.bill);
  key("lead_id", it.lead_id);
  key("node", it.node);
  key("alternatives", it.alternatives);
  key("refusals", it.refusals);
  key("budget_from", it.budget_from);
  key("spent_before", it.spent_before);
  key("fit", it.fit);
  key("idle_until", it.idle_until);
  key("heir_id", it.heir_id);
  key("first_id", it.first_id);
  key("taken_from", it.taken_from);
}

std::string encode_record(const RunRecord& run, std::string_view stored) { return to_cbor_over(stored, run); }
std::string encode_record(const MachineRecord& machine, std::string_view stored) {
  return to_cbor_over(stored, machine);
}
std::string encode_record(const Member& member, std::string_view stored) { return to_cbor_over(stored, member); }
std::string encode_record(const Job& job) { return to_cbor(job); }

// These lists never change. A later key that matters to a hash is added below them, and only where the job sets it.
std::string hashed_form(const Job& job) {
  const auto pick = [](const Json& all, std::string_view keys) {
    Json picked;
    for (const std::string& key : split(keys, ' ')) picked[key] = all.at(key);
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
  return to_cbor(form);
}
Member decode_member(std::string_view bytes) { return from_cbor<Member>(bytes); }
RunRecord decode_run(std::string_view bytes) { return from_cbor<RunRecord>(bytes); }
MachineRecord decode_machine(std::string_view bytes) { return from_cbor<MachineRecord>(bytes); }

}  // namespace rrun
