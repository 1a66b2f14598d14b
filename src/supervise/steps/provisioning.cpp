#include "supervise/steps/provisioning.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/source_cache.hpp"
#include "project/project_plan.hpp"
#include "supervise/session/extension.hpp"
#include "supervise/steps/earlier_results.hpp"
#include "sync/chunks.hpp"
#include "sync/manifest.hpp"
#include "sync/two_way.hpp"
#include "transfer/registry_login.hpp"
#include "transfer/source.hpp"
#include "wire/channel.hpp"

namespace rrun {
namespace {

bool may_erase_images(const Session& session) {
  return session.traits().may_install && session.run().kind != RunKind::kDev;
}

wire::PullState ask_for_image(Session& session, Connection& connection, wire::Pull request) {
  request.may_be_erased = may_erase_images(session);
  return connection.with_link([&](AgentLink& link) {
    handle_extension(session, link);
    const auto early = link.take_early<wire::PullState>();
    return early ? *early : link.ask<wire::PullState>(request);
  });
}

struct Uploaded {
  std::string path;  // on the machine
  std::size_t files = 0;
  std::uint64_t bytes = 0;
  std::uint64_t skipped = 0;  // of those: holes, and what an older version had
};

// Its reply is to be taken as an early one.
void send_offer(AgentLink& link, wire::Upload offer, const Manifest& manifest) {
  for (std::span<const Entry> rest = manifest; !offer.last;) {
    const std::size_t count = std::min(rest.size(), wire::kEntriesPerMessage);
    offer.bytes = pack_manifest(rest.first(count));
    offer.inodes = pack_inodes(rest.first(count));
    rest = rest.subspan(count);
    offer.last = rest.empty();
    offer.last ? link.send_ahead(offer) : link.send(offer);
  }
}

wire::Upload offer_of_folder(Session& session) {
  wire::Upload offer{.cache_key = source_cache::key_of(session.run())};
  if (!offer.cache_key.empty()) source_cache::note_host(session.ledger().home(), session.machine_record());
  return offer;
}

// Both machines read their version at the same time.
std::vector<Piece> compare_with_older(AgentLink& link, const Entry& entry, std::uint64_t unit,
                                      const Batcher::Reader& read) {
  link.send(wire::Compare{entry.path, unit});
  const Chunks own = cut_into_chunks(read, entry.size, unit, [&, pulse_at = Instant()]() mutable {
    if (now() < pulse_at) return;
    pulse_at = now() + kCancelCheckInterval;
    link.send(wire::Alive{});  // which also notices a cancel
  });
  return find_reusable(own, unpack_chunks(link.receive_a<wire::Compared>().bytes), [&](const Chunks& groups) {
    if (groups.empty()) return Chunks();
    return unpack_chunks(link.ask<wire::Compared>(wire::Compare{entry.path, unit, pack_chunks(groups)}).bytes);
  });
}

// Sends what the machine lacks of one tree. `offer` says where it goes.
Uploaded upload_tree(AgentLink& link, const wire::Upload& offer, const Snapshot& tree,
                     const std::function<void(std::uint64_t done, std::uint64_t total)>& progress) {
  const Manifest& manifest = tree.manifest();
  std::optional<Needs> early = link.take_early<Needs>();
  if (!early) send_offer(link, offer, manifest);
  const Needs needs = early ? std::move(*early) : link.take_early<Needs>().value();

  Uploaded uploaded;
  std::uint64_t done = 0;
  for (std::size_t index = 0; index < manifest.size(); ++index) {
    if (!needs.wants(index) || manifest[index].is_folder()) continue;
    ++uploaded.files;
    uploaded.bytes += manifest[index].size;
    done += needs.offset_of(index);
  }
  link.widen_for(uploaded.bytes - done);
  Batcher batcher([&](Batch batch) {
    done += batch.span();
    uploaded.skipped += batch.span() - batch.bytes.size();
    link.send(std::move(batch));
    if (progress) progress(done, uploaded.bytes);
  });
  tree.send(batcher, needs, [&](std::size_t index, const Batcher::Reader& read) {
    return compare_with_older(link, manifest[index], needs.older.at(index), read);
  });
  uploaded.path = link.ask<wire::Sealed>(wire::Seal{}).path;
  link.narrow();
  return uploaded;
}

// `what` is empty for the job's own folder.
std::string upload_with_events(Session& session, Connection& connection, const wire::Upload& offer,
                               const Snapshot& tree, const std::string& what) {
  const Manifest& manifest = tree.manifest();
  const auto amount = [&](std::size_t files, std::uint64_t bytes) {
    return fmt::format("{} ({}){}", count_of(files, "file"), format_size(bytes), what);
  };
  session.events().begin("upload", "Sending " + amount(count_files(manifest), total_size(manifest)));
  int tries = 0;  // a later one sends only the rest
  const Uploaded sent = connection.with_link([&](AgentLink& link) {
    const bool is_repeat = ++tries > 1;
    Uploaded uploaded = upload_tree(link, offer, tree, [&](std::uint64_t done, std::uint64_t total) {
      session.events().progress(done, total, "bytes");
      handle_extension(session, link);
    });
    return is_repeat ? Uploaded{uploaded.path, count_files(manifest), total_size(manifest)} : uploaded;
  });
  const std::size_t spared = count_files(manifest) - sent.files;
  session.events().end(
      "Sent " + amount(sent.files, sent.bytes) +
      (sent.skipped >= kMiB ? fmt::format(", of which {} had to travel", format_size(sent.bytes - sent.skipped)) : "") +
      (spared > 0 ? fmt::format("; {} there already", spared) : ""));
  return sent.path;
}

// On this computer an input is copied too, so that a job cannot harm it, unless a container sees to that or it is
// large.
bool is_used_in_place(const Input& input, const Job& job) {
  const bool has_container = !job.dockerfile.empty() || !is_one_of(job.image, {"", "none"});
  return traits_of(job).is_this_computer && (has_container || !is_quick_to_copy(input));
}

bool may_declare_packages(std::string_view path, std::string_view declared) {
  const std::string_view name = name_of(path);
  return name == declared || name.ends_with(".lock") ||
         is_one_of(name, {"pyproject.toml", "uv.toml", "pixi.toml", ".python-version"}) ||
         (name.ends_with(".txt") && contains_any(path, {"requirements", "constraints"}));
}

wire::Prepare what_to_prepare(const RunRecord& run) {
  wire::Prepare request;
  if (!run.job.store.empty()) request.store = run.job.store + "/" + run.id;
  for (const std::string& text : run.job.inputs) {
    const Input input = parse_input(text);
    if (input.kind != Input::Kind::kLocal || is_used_in_place(input, run.job))
      request.inputs[input.name] = input.location;
  }
  return request;
}

}  // namespace

void ask_ahead(Session& session, AgentLink& link, const Snapshot& snapshot, const std::string& image) {
  if (!image.empty())
    link.send_ahead(wire::Pull{.image = image,
                               .may_install_docker = session.traits().may_install,
                               .may_be_erased = may_erase_images(session)});
  if (!session.job().source.empty()) send_offer(link, offer_of_folder(session), snapshot.manifest());
}

void upload_folder(Session& session, Connection& connection, const Snapshot& snapshot) {
  if (!session.job().source.empty()) {
    upload_with_events(session, connection, offer_of_folder(session), snapshot, "");
  } else if (!session.run().reuse.workspace.empty()) {  // which has to be emptied
    connection.with_link([&](AgentLink& link) { return upload_tree(link, {}, snapshot, {}); });
  }
  if (session.run().kind == RunKind::kDev)
    SyncState::after_upload(inside(session.run().project.subfolder, snapshot.manifest()))
        .save(session.files().sync_state());
}

Words upload_overlays(Session& session, Connection& connection) {
  if (const fs::path repositories = session.files().snapshot() / kCapturedRepositories; path_exists(repositories)) {
    upload_with_events(session, connection, {wire::Upload::Place::kOverlay, wire::kRepositories},
                       Snapshot({}, repositories), " for git");
  }
  return upload_earlier_results(session, connection);
}

Words upload_earlier_results(Session& session, Connection& connection) {
  Words names;
  for (const Overlay& overlay : earlier_results(session)) {
    if (overlay.files.manifest().empty()) continue;
    upload_with_events(session, connection, {wire::Upload::Place::kOverlay, overlay.name}, overlay.files, overlay.what);
    names.push_back(overlay.name);
  }
  return names;
}

void begin_install(Session& session, Connection& connection, wire::Start start) {
  const Project& project = session.run().project;
  const fs::path root = root_of(project, session.job());
  const std::string declared(name_of(project.deps.value().file));
  wire::Foresee request{std::move(start)};
  std::uint64_t room = wire::kMaxFramePart / 2;
  const Snapshot snapshot(root, session.files().snapshot());
  for (const Entry& entry : snapshot.manifest()) {
    if (entry.kind != Entry::Kind::kFile || entry.size > room || !may_declare_packages(entry.path, declared)) continue;
    room -= entry.size;
    // As it is now: if it has changed since the launch, a download is wasted and no more.
    request.files[entry.path] = read_if_any(root / entry.path, entry.size);
  }
  connection.ask<wire::Done>(request);
}

void begin_inputs(Session& session, Connection& connection) {
  const wire::Prepare request = what_to_prepare(session.run());
  if (!request.inputs.empty() || !request.store.empty()) connection.ask<wire::Prepared>(request);
}

Variables finish_inputs(Session& session, Connection& connection) {
  wire::Prepare request = what_to_prepare(session.run());
  request.patience = 250ms;
  wire::Prepared prepared{request.inputs.empty() && request.store.empty()};
  const bool uses_s3 = !request.store.empty() ||
                       std::ranges::any_of(request.inputs, [](auto& each) { return each.second.starts_with("s3://"); });
  if (uses_s3) session.events().begin("data", "Reaching S3 from the machine");
  while (!prepared.done) prepared = connection.ask<wire::Prepared>(request);
  if (uses_s3)
    session.events().end(request.store.empty() ? "Fetched the inputs from S3"
                                               : "The machine can write to " + request.store);

  Variables paths;
  for (const std::string& text : Words(session.job().inputs)) {
    const Input input = parse_input(text);
    std::string& path = paths[input.variable()] = prepared.paths[input.name];
    if (!path.empty()) continue;
    InputFiles files = list_input(input);
    path = upload_with_events(session, connection, {wire::Upload::Place::kInput, input.location},
                              Snapshot(files.root, std::move(files.manifest)), " of the input " + input.name);
    if (!files.file.empty()) path += "/" + files.file;
  }
  return paths;
}

std::optional<wire::Image> begin_pull(Session& session, Connection& connection, const std::string& image) {
  const wire::PullState state = ask_for_image(session, connection, {image, session.traits().may_install});
  const bool is_kept = state.done && state.has_docker && !session.run().reuse.workspace.empty();
  return is_kept ? std::optional(state.image) : std::nullopt;
}

std::optional<wire::Image> finish_pull(Session& session, Connection& connection, const std::string& image) {
  EventLog& events = session.events();
  events.begin("pull", "Pulling " + image);
  wire::PullState state;
  wire::Pull request{.image = image, .may_install_docker = session.traits().may_install, .patience = 250ms};
  while (!(state = ask_for_image(session, connection, request)).done) {
    // Only now, so that no password travels without need.
    if (state.wants_login) add_registry_login(request, session.job(), session.cancel_check());
    if (state.steps > 0) events.progress(state.steps_done, state.steps, "steps");
  }
  if (state.has_docker) {
    events.end(fmt::format("Image {} is ready", image));
  } else if (session.job().image.empty() && session.job().dockerfile.empty() && !session.job().entrypoint) {
    events.warn("The machine has neither Docker nor sudo, so the job runs without a container");
  } else {
    throw Error(fmt::format("the image {} needs Docker, which {} lacks", image, session.machine_record().target),
                "Install Docker there, or run without a container: --image none.");
  }
  return state.has_docker ? std::optional(state.image) : std::nullopt;
}

wire::Image build_image(Session& session, Connection& connection, const std::string& name) {
  const Project& project = session.run().project;
  const wire::Pull request{.image = name,
                           .may_install_docker = session.traits().may_install,
                           .patience = 250ms,
                           .dockerfile = project.dockerfile,
                           .context = project.subfolder};
  session.events().begin("pull", "Building " + printable(request.dockerfile));
  wire::PullState state;
  while (!state.done) state = ask_for_image(session, connection, request);
  if (!state.has_docker)
    throw Error(fmt::format("--dockerfile needs Docker, which {} lacks", session.machine_record().target),
                "Install Docker there, or use --deps.");
  session.events().end("Built " + printable(request.dockerfile));
  return state.image;
}

}  // namespace rrun
