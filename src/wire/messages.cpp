#include "wire/messages.hpp"

#include <type_traits>

#include "sync/packed_numbers.hpp"
#include "wire/messages_codec.hpp"

// Both ends of a connection are of one version and store none of these, so the members' own names will do as keys.
#define RRUN_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace rrun {

// An array rather than named fields, since a manifest may hold a million of them. New fields go at the end.
void to_json(Json& out, const Entry& entry) {
  out = {entry.path, entry.kind, entry.mode, entry.size, entry.modified_ns, entry.changed_ns, entry.link_target};
}

void from_json(const Json& in, Entry& entry) {
  entry = {in.at(0), in.at(1), in.at(2), in.at(3), in.at(4), in.at(5), in.at(6)};
}

// And a piece as one string, which is quicker still.
void to_json(Json& out, const Piece& piece) {
  std::string bytes;
  for (const std::uint64_t number :
       {piece.offset, piece.length, piece.skipped, piece.older_offset ? *piece.older_offset + 1 : 0})
    put_number(bytes, number);
  out = bytes + pack_manifest({&piece.entry, 1});
}

void from_json(const Json& in, Piece& piece) {
  std::string_view bytes = in.get_ref<const std::string&>();
  for (std::uint64_t* number : {&piece.offset, &piece.length, &piece.skipped}) *number = take_number(bytes);
  if (const std::uint64_t after = take_number(bytes)) piece.older_offset = after - 1;
  Manifest entries;
  unpack_manifest(bytes, entries);
  if (entries.size() != 1) throw Error("damaged data: a part of a file does not say of which");
  piece.entry = std::move(entries.front());
}

RRUN_FIELDS(Batch, pieces)
RRUN_FIELDS(Needs, offsets, older)
RRUN_FIELDS(Edit, removed, sent, expected)
RRUN_FIELDS(Edited, placed, set_aside, refused)
RRUN_FIELDS(DeviceUser, pid, command, container)
RRUN_FIELDS(Device, index, module, name, address, cores, busy, users, claimed_by, is_slice, capability, node, given_as)
RRUN_FIELDS(Inventory, vendor, driver, devices, fault, limits, shared_nodes, is_starting)
RRUN_FIELDS(Wanted, entry, offset, prefix_hash)

namespace wire {

RRUN_FIELDS(Failure, message, cure)
RRUN_FIELDS(QueueStatus, job, is_waiting, why, expected_at, tries, why_again, node, between_tries)
RRUN_FIELDS(Report, job, clock, time_left, stdout_size, stderr_size, disk_free, disk_size, powered_off_at,
            has_spot_notice, is_set_up, samples_size, store_problem, stdout_length, stderr_length, marks_size,
            marks_length, warnings, packages, has_notified_of_end, is_absent, revision, collector, is_collected,
            setup_took, queue, disk_problem, metrics_size, metrics)
RRUN_FIELDS(CollectorWish, computer, insists, is_done, has_woken)
RRUN_FIELDS(Hello, run_id, terms, workspace, attempt, takes_over, revision, keeps_terms, wish)
RRUN_FIELDS(Papers, all)
RRUN_FIELDS(Prepare, inputs, store, patience)
RRUN_FIELDS(Prepared, done, paths)
RRUN_FIELDS(Upload, place, name, last, cache_key, inodes)
RRUN_FIELDS(Compare, path, unit)
RRUN_FIELDS(Widen, name)
RRUN_FIELDS(Join, name, lane)
RRUN_FIELDS(Detour, lane)
RRUN_FIELDS(Sealed, path)
RRUN_FIELDS(List, what)
RRUN_FIELDS(Idle, span)
RRUN_FIELDS(Remove, workspace)
RRUN_FIELDS(Survey, wants_runtimes, wants_network, limits, asks_login, launch_limits, kind_of_node, trial)
RRUN_FIELDS(Host, inventory, runtimes, architecture, has_rdma, address, interface, free_ports, cluster, usual_partition)
RRUN_FIELDS(Claim, devices, shares)
RRUN_FIELDS(Claimed, granted)
RRUN_FIELDS(Group, node, addresses, ports, key, serves_lead)
RRUN_FIELDS(Pull, image, may_install_docker, registry, login, identity_token, patience, dockerfile, context,
            may_be_erased)
RRUN_FIELDS(PullState, done, has_docker, wants_login, steps_done, steps, image)
RRUN_FIELDS(Notify, urls, run, name, is_part, spent_usd, hourly_usd, is_cost_known, own_run, is_guest)
RRUN_FIELDS(Start, command, setup, variables, image, docker_args, outputs, grace, group, role, vendor, devices, inputs,
            links, overlays, store, store_every, setup_key, secret_names, checkpoints, subfolder, repositories,
            inherits_shell, live_source, deps, deps_key, tools, cache, has_own_user, has_input, screen, notify, record,
            device_nodes, environment, container, granted_cpus, is_in_pod, metric, stops_early_from)
RRUN_FIELDS(Foresee, start, files)
RRUN_FIELDS(Install, start, patience)
RRUN_FIELDS(Installed, done, environment)
RRUN_FIELDS(Enlist, run_id, terms, start)
RRUN_FIELDS(Submit, arguments, cure, nodes, time_limit, most_resumes, kind_of_node, series, most_at_once, is_stage,
            heat, after, series_ends_with)
RRUN_FIELDS(Glance, run_ids, cancels, metrics_offsets)
RRUN_FIELDS(Glanced, reports)
RRUN_FIELDS(Watch, stdout_offset, stderr_offset, patience, samples_offset, marks_offset, warnings_seen, packages_size,
            metrics_offset)
RRUN_FIELDS(Enter, command, screen)
RRUN_FIELDS(Shown, is_stderr, status)
RRUN_FIELDS(Type, typist, offset, last, screen)
RRUN_FIELDS(Typed, offset)
RRUN_FIELDS(ListingPart, entries, busy, unmatched, last, job_is_running)
RRUN_FIELDS(Fetch, files)

namespace {

template <class T>
concept HasBody = requires(T message) {
  message.bytes;
};

template <class T>
constexpr bool kHasFields = !std::is_empty_v<T> && !std::is_same_v<T, Relay> && !std::is_same_v<T, Compared>;

template <std::size_t Index = 0>
Message decode_kind(std::size_t kind, const Json& fields, std::string& body) {
  if constexpr (Index == std::variant_size_v<Message>) {
    throw Error(fmt::format("damaged data: there is no message of kind {}", kind));
  } else {
    if (kind != Index) return decode_kind<Index + 1>(kind, fields, body);
    using T = std::variant_alternative_t<Index, Message>;
    T message;
    if constexpr (kHasFields<T>) fields.get_to(message);
    if constexpr (HasBody<T>) message.bytes = std::move(body);
    return message;
  }
}

}  // namespace

Encoded encode(Message message) {
  Encoded encoded;
  Json fields;
  std::visit(
      [&]<class T>(T& content) {
        if constexpr (kHasFields<T>) fields = content;
        if constexpr (HasBody<T>) encoded.body = std::move(content.bytes);
      },
      message);
  encoded.header = to_cbor(Json::array({message.index(), std::move(fields)}));
  return encoded;
}

Message decode(Encoded encoded) try {
  const Json header = parse_cbor(encoded.header);
  return decode_kind(header.at(0).get<std::size_t>(), header.at(1), encoded.body);
} catch (const Json::exception& error) {
  throw Error(fmt::format("damaged data: {}", error.what()));
}

}  // namespace wire
}  // namespace rrun
