#include "ledger/record_codec.hpp"

#include "base/codec.hpp"

namespace rrun {

RRUN_FIELDS(Limits, max_time, max_cost)
RRUN_FIELDS(AwsOptions, region, profile, ami, ssh_user, disk_gib, subnet, security_group, ssh_cidr, tags,
            instance_profile, tunnel, capacity_reservation, spot)
RRUN_FIELDS(Job, command, script, params, on, name, source, excludes, outputs, results, mirror, image, docker_args,
            runtime_args, setup, remote_dir, env, env_file, secrets, limits, boot_timeout, hold, grace, aws, had_tokens,
            devices, all_devices, launcher, procs, nodes, inputs, store, idle_timeout, retries, wait_for_capacity, keep,
            keep_on_failure, ports, jupyter)
RRUN_FIELDS(Problem, message, cure)
RRUN_FIELDS(Lifecycle, stage, outcome, job_exit_code, error, parked, results_lost, created_at, started_at, ended_at,
            released_at)
RRUN_FIELDS(MeetingPlace, address, ports, procs)
RRUN_FIELDS(Request, asked, answered, problem)
RRUN_FIELDS(RunRecord, id, job, life, machine_id, attempts, start_failed, image, upload_bytes, result_files,
            result_bytes, busy_files, trouble, fetch, extend, extend_disk_gib, limits_before_extend, needs_credentials,
            failed_rank, rank_failed_at, diagnosis, lead_id, node, group_key, meeting_place, stopped_by_other_node,
            kind, machine_was_taken, attempt_started_at, ran_before, stdout_before, stderr_before, samples_before,
            workspace, setup_key, overlays, only_in_store, downloaded_bytes, resume, is_set_up, is_synced, jupyter_port,
            series_id, parallel, reruns, holder_id, holder_attempt, share_of_holder, may_be_repeated)
RRUN_FIELDS(Member, number, name, params, job, snapshot, setup_key, upload_bytes, fit, state, run_id, why_skipped,
            skipped_as, fingerprint)

RRUN_FIELDS(Charge, kind, hourly_usd, from, to, end_unseen, least, saved_hourly_usd)
RRUN_FIELDS(Bill, charges, power_off_by)
RRUN_FIELDS(InstancePlan, region, profile, account, owner, type, architecture, vcpus, network_cards, vendor,
            device_name, devices, ami, ami_name, ssh_user, root_device, disk_gib, vpc, subnets, owns_group, cidr,
            cidr_follows_caller, compute_hourly_usd, disk_usd_per_gib_month, cpu_surcharge_hourly_usd, nodes,
            has_placement_group, has_efa, first_card_lacks_efa, zones, has_public_address, tunnel, instance_profile,
            capacity_reservation, is_capacity_block, spot, spot_hourly_usd)
RRUN_FIELDS(InstanceState, group_asked_at, group, group_ready, zones_refused, launch_asked_at, id, state, type, address,
            volume, restarted, placement_asked, batch, alternative, launches, attempt, first_asked_at, is_waiting,
            end_reason)
RRUN_FIELDS(Refusal, region, type, zone, why, cure, may_pass, quota, vcpus, is_from_planning)
RRUN_FIELDS(MachineRecord, id, run_id, target, remote_dir, holds_run, plan, instance, bill, lead_id, node, alternatives,
            refusals, budget_from, spent_before, fit, idle_until, heir_id, first_id, taken_from)

std::string encode_record(const RunRecord& run) { return to_cbor(run); }
std::string encode_record(const MachineRecord& machine) { return to_cbor(machine); }
std::string encode_record(const Member& member) { return to_cbor(member); }
std::string encode_record(const Job& job) { return to_cbor(job); }
Member decode_member(std::string_view bytes) { return from_cbor<Member>(bytes); }
RunRecord decode_run(std::string_view bytes) { return from_cbor<RunRecord>(bytes); }
MachineRecord decode_machine(std::string_view bytes) { return from_cbor<MachineRecord>(bytes); }

}  // namespace rrun
