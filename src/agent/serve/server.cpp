#include "agent/serve/server.hpp"

#include <fcntl.h>

#include "agent/container/warm_container.hpp"
#include "agent/ec2/disks.hpp"
#include "agent/files/dev_folder.hpp"
#include "agent/files/results.hpp"
#include "agent/files/source_cache.hpp"
#include "agent/files/workspace.hpp"
#include "agent/keep/keeper.hpp"
#include "agent/serve/input_fetcher.hpp"
#include "agent/serve/relay.hpp"
#include "agent/serve/survey.hpp"
#include "agent/serve/typing.hpp"
#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/preparation.hpp"
#include "agent/slurm/queued_job.hpp"
#include "agent/slurm/submission.hpp"
#include "agent/state/device_claims.hpp"
#include "agent/state/guard.hpp"
#include "base/files.hpp"
#include "sync/batch.hpp"
#include "wire/messages_codec.hpp"

namespace rrun::agent {

using namespace wire;

namespace {

// Tells the guard that the client is there, for as long as it does not keep the connection waiting.
void vouch_for_client(const std::stop_token& stop, const RunFolder& folder, const Channel& channel,
                      const std::string& computer, Seconds interval) {
  for (Instant vouched = now(); !stops_within(stop, 250ms);) {
    const Instant seen = now() - channel.silence();
    if (seen < vouched + interval) continue;
    vouched = seen;
    try {
      RunStateFile(folder).update([&](RunState& state) {
        state.client_seen_at = std::max(state.client_seen_at, seen);
        if (state.collector == computer) state.collector_seen_at = std::max(state.collector_seen_at, seen);
      });
    } catch (const Error&) {
      // The next request runs into the same fault, and reports it.
    }
  }
}

// The guard looks every second, so a deadline that is nearer than this may have passed before it is moved.
constexpr Seconds kLeastTimeToTakeOver = 3s;

void refuse_late_takeover(const RunFolder& folder, const Hello& hello) {
  const RunFolder before{folder.root.parent_path() / hello.takes_over};
  if (!is_plain(hello.takes_over, "") || !hello.terms->guarded) return;
  const bool is_ours = path_exists(before.idle_mark()) || path_exists(folder.state_file());
  if (!is_ours || guard_deadline() < now() + kLeastTimeToTakeOver) throw Error("the kept machine's time is up");
}

}  // namespace

Server::Server(Channel& channel, RunFolder folder)
    : channel_(channel), folder_(std::move(folder)), state_file_(folder_), uploads_(folder_) {
  choose_view();
}

void Server::handle(Message request) {
  if (auto* run = std::get_if<Enlist>(&request)) {
    enlisted_.push_back(std::move(*run));
  } else if (const auto* batch = std::get_if<Batch>(&request)) {
    uploads_.take(*batch);
  } else if (const auto* offer = std::get_if<Upload>(&request)) {
    if (auto needs = uploads_.take(*offer)) channel_.send(std::move(*needs));
  } else {
    channel_.send(std::visit([this](const auto& content) { return this->answer(content); }, request));
  }
}

Message Server::answer(const Hello& hello) {
  if (!hello.terms) return report();
  if (hello.keeps_terms) return welcome_visitor(hello.wish);
  if (hello.terms->guarded && !heartbeat_.joinable()) require_guard(hello.terms->in_pod);
  refuse_late_takeover(folder_, hello);
  make_private_folder(folder_.root.parent_path());
  make_private_folder(folder_.root);
  if (!hello.terms->is_queued) notice_dead_keeper(folder_);
  state_file_.update([&](RunState& state) {
    state.client_seen_at = now();
    give_charge(state, hello.wish, now());
    if (takes_terms(state, hello)) {
      keep_papers(hello.bytes);
      take_terms(state, hello);
    }
    if (connection_ == 0) connection_ = ++state.connection;
    note_attempt(state, hello);
  });
  if (is_plain(hello.takes_over, "")) remove_tree(folder_.root.parent_path() / hello.takes_over);
  take_workspace(folder_, hello.workspace);
  if (hello.terms->is_queued != is_queued_) choose_view();
  vouch_for(hello.wish.computer);
  job_->take_over();
  return report();
}

Message Server::answer(const AskPapers& /*request*/) const {
  Papers papers;
  for (const fs::path& run : items_in(folder_.root.parent_path())) {
    if (auto found = try_read_file(RunFolder{run}.papers(), kMaxFramePart)) papers.all.push_back(std::move(*found));
  }
  return papers;
}

Message Server::answer(const Relay& question) { return ask_controller(folder_, question, channel_); }

Message Server::answer(const Survey& request) {
  return request.kind_of_node ? slurm::survey_cluster(folder_, request) : survey_host(folder_.run_id(), request);
}

Message Server::answer(const Claim& request) {
  claim_ = claims::take(folder_.run_id(), request.devices, request.shares);
  return Claimed{static_cast<bool>(claim_)};
}

Message Server::answer(const Pull& request) {
  // A kept container holds on to its image.
  const fs::path known = folder_.place() / ("image-" + content_hash(request.image));
  const bool may_be_known = folder_.has_workspace() && request.dockerfile.empty() && !is_queued_;
  PullState state;
  if (const auto image = may_be_known ? try_read_file(known, kMiB) : std::nullopt) {
    state.done = true;
    state.image = from_cbor<Image>(*image);
    return state;
  }
  state = pull(request);
  if (may_be_known && state.done && state.has_docker) write_file_atomically(known, to_cbor(state.image));
  return state;
}

Message Server::answer(const Prepare& request) {
  if (!inputs_) inputs_.emplace(std::bind_front(fetch_inputs, folder_, state_file_.read().terms.may_install, request));
  return inputs_->ends_within(request.patience) ? Prepared{true, inputs_->get()} : Prepared();
}

Message Server::answer(const Foresee& request) {
  if (!head_start_) head_start_.emplace(folder_, request);
  return Done{};
}

Message Server::answer(const Compare& request) { return uploads_.compare(request); }

Message Server::answer(const Seal& /*request*/) { return uploads_.seal(); }

Message Server::answer(const Edit& edit) { return apply_edits(folder_, edit); }

Message Server::answer(const Start& start) {
  start_keeper(folder_, start, connection_);
  // Docker may yet refuse its arguments, and a client that detaches should hear of that.
  const Instant deadline = now() + 30s;
  for (Instant look_at; exit_status::read(folder_) == exit_status::kNotEntered && now() < deadline; pause(2ms)) {
    if (now() < look_at) continue;
    if (report().job.phase != Phase::kRunning) break;
    look_at = now() + 20ms;
  }
  claim_.close();  // the keeper has it now
  return report();
}

Message Server::answer(const Install& request) {
  if (!installing_) installing_.emplace(std::bind_front(slurm::make_ready, folder_, request.start));
  return installing_->ends_within(request.patience) ? Installed{true, installing_->get()} : Installed();
}

Message Server::answer(const Submit& request) {
  slurm::submit(folder_, request, std::exchange(enlisted_, {}), connection_);
  installing_.reset();
  job_->take_over();
  return report();
}

Message Server::answer(const Glance& request) const { return slurm::glance(folder_, request); }

Message Server::answer(const Watch& watch) {
  if (!watcher_) watcher_.emplace(channel_, folder_, is_queued_);
  return watcher_->answer(watch, *job_);
}

Message Server::answer(const Type& keys) { return type_to_job(folder_, keys); }

Message Server::answer(const Enter& request) { serve_command(folder_, request, channel_); }

Message Server::answer(const Stop& /*request*/) {
  job_->stop();
  return Done{};
}

Message Server::answer(const List& request) {
  const RunState state = job_->state();
  Listing listing = request.what == List::What::kResults    ? list_results(folder_, state)
                    : request.what == List::What::kAllFiles ? list_all_files(folder_, state, now() - 200ms)
                                                            : list_unfinished(folder_, state);
  ListingPart part;
  const auto send_if_full = [&] {
    if (part.entries.size() + part.busy.size() == kEntriesPerMessage) channel_.send(std::exchange(part, {}));
  };
  for (Entry& entry : listing.entries) {
    part.entries.push_back(std::move(entry));
    send_if_full();
  }
  for (std::string& path : listing.busy) {
    part.busy.push_back(std::move(path));
    send_if_full();
  }
  part.unmatched = std::move(listing.unmatched);
  part.last = true;
  part.job_is_running = job_->is_command_running();
  return part;
}

Message Server::answer(const Fetch& fetch) {
  send_results(folder_, fetch.files, [this](Batch batch) { channel_.send(std::move(batch)); });
  return Done{};
}

Message Server::answer(const GrowDisk& /*request*/) {
  if (!state_file_.read().terms.in_pod) grow_file_system(folder_.root);
  return report();
}

Message Server::answer(const Idle& idle) {
  if (state_file_.read().job.phase != Phase::kEnded) throw Error("a machine is kept only once its job has ended");
  heartbeat_ = {};
  warm_container::stay_until(folder_, now() + idle.span + 1min);
  fs::remove(folder_.chowned());  // `rrun exec` may write as root
  state_file_.update([&](RunState& state) {
    state.idle_until = now() + idle.span;
    state.is_collected = true;
  });
  open_file(folder_.idle_mark(), O_WRONLY | O_CREAT);
  return Done{};
}

Message Server::answer(const ClearCache& /*request*/) const {
  source_cache::clear(folder_.home());
  return Done{};
}

Message Server::answer(const Remove& request) {
  heartbeat_ = {};
  watcher_.reset();
  job_->kill();
  const RunState state = state_file_.read();
  claims::forget(folder_.run_id());
  if (!folder_.has_workspace()) source_cache::keep(folder_.home(), folder_.root);
  if (folder_.has_workspace() ? !request.workspace.empty() : !remove_what_a_container_saw())
    take_ownership(folder_, state);
  if (!state.scratch.empty() && (!folder_.has_workspace() || !request.workspace.empty())) remove_tree(state.scratch);
  if (!remove_tree(folder_.root)) {
    throw Error(fmt::format("cannot remove {} on the machine", printable(folder_.root.native())), "Remove it as root.");
  }
  if (!request.workspace.empty()) remove_workspaces(folder_, request.workspace);
  return Done{};
}

void Server::vouch_for(const std::string& computer) {
  if (std::exchange(computer_, computer) != computer || !heartbeat_.joinable())
    heartbeat_ =
        std::jthread(vouch_for_client, folder_, std::cref(channel_), computer, is_queued_ ? slurm::kHeartbeat : 1s);
}

Report Server::welcome_visitor(const CollectorWish& wish) {
  if (!path_exists(folder_.state_file())) return {.clock = now(), .is_absent = true};
  state_file_.update([&](RunState& state) { give_charge(state, wish, now()); });
  vouch_for(wish.computer);
  return report();
}

// The two folders stay if it fails, since `take_ownership` needs them.
bool Server::remove_what_a_container_saw() const {
  return std::ranges::all_of(items_in(folder_.control_folder()), remove_tree) && remove_tree(folder_.tree());
}

void Server::keep_papers(const std::string& papers) const try {
  if (!papers.empty()) write_file_atomically(folder_.papers(), papers);
} catch (const Error&) {
  if (!path_exists(folder_.papers())) throw;  // on a disk that the job has filled, the last ones will do
}

// A cluster's runs are known by their terms.
void Server::choose_view() {
  is_queued_ = state_file_.read_if_any().value_or(RunState()).terms.is_queued;
  job_ = is_queued_ ? std::make_unique<slurm::QueuedJob>(folder_) : std::make_unique<JobView>(folder_);
}

Report Server::report() { return job_->report(); }

PullState Server::pull(const Pull& request) {
  const bool is_new = std::exchange(pulled_, request.image) != request.image ||
                      (!request.registry.empty() && !std::exchange(has_login_, true));
  if (is_new && is_queued_) conversion_.emplace(std::bind_front(slurm::fetch_image, folder_, request));
  if (is_new && !is_queued_) pull_.emplace(folder_, request);
  if (!is_queued_) return pull_->state(request.patience);
  return conversion_->ends_within(request.patience) ? conversion_->get() : PullState();
}

}  // namespace rrun::agent
