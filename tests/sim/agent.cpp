#include "agent.hpp"

#include <fcntl.h>
#include <deque>
#include <set>

#include "agent/state/guard.hpp"
#include "base/units.hpp"
#include "controller.hpp"
#include "relay/answering.hpp"
#include "sync/batch.hpp"
#include "sync/manifest.hpp"

namespace rrun::sim {
namespace {

using namespace wire;

Manifest listing_of(const Files& files) {
  std::map<std::string, Entry> entries;
  for (const auto& [path, bytes] : files) {
    entries[path] = {path, Entry::Kind::kFile, 0644, bytes.size(), 1'000'000'007, 1'000'000'007};
    if (const std::string folder(parent_of(path)); !folder.empty())
      entries[folder] = {folder, Entry::Kind::kFolder, 0755};
  }
  Manifest manifest;
  for (const auto& item : entries) manifest.push_back(item.second);
  return manifest;
}

class AgentLine : public Line {
 public:
  AgentLine(World& world, Instance& instance, CancelCheck cancel_check)
      : world_(world), instance_(instance), cancel_check_(std::move(cancel_check)) {}

  void send(Message message) override {
    // A mere look is no step, or waiting would be most of a story.
    is_look_ =
        std::holds_alternative<Watch>(message) || std::holds_alternative<Glance>(message) ||
        std::holds_alternative<Relay>(message) || (std::holds_alternative<AskPapers>(message) && has_answered_) ||
        (std::holds_alternative<Hello>(message) && run_ && (run_->state.role == Role::kHolder || ++greetings_ > 3));
    if (!is_look_) world_.step("message", static_cast<int>(message.index()));
    require_link();
    std::visit([this](const auto& request) { answer(request); }, message);
    if (!is_look_) world_.scheduler.note_change();
  }

  Message receive() override {
    if (!is_look_) world_.step("reply");
    // A host that has never answered is rightly taken for a mistyped one.
    const bool is_first_word = !std::exchange(has_answered_, true) && instance_.id == World::kHost &&
                               (!run_ || run_->started_attempts.empty());
    if (!is_first_word && world_.loses_reply()) is_cut_ = true;
    require_link();
    if (replies_.empty()) throw Broken{"the client waits for a reply that no request has asked for"};
    Message reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

 private:
  void require_link() {
    if (cancel_check_) cancel_check_();
    const Instant time = now();
    if (is_cut_ || outages_ != world_.here->outages || boots_ != instance_.boots ||
        instance_.state != Instance::State::kOn)
      throw LinkLost("the connection was closed");
    if (!is_vouched_for_ && is_look_) return;
    instance_.last_used_at = time;
    if (is_vouched_for_) run_->state.client_seen_at = time;
    if (is_vouched_for_ && run_->state.collector == computer_) run_->state.collector_seen_at = time;
  }

  void reply(Message message) { replies_.push_back(std::move(message)); }

  void fail(std::string message) { reply(Failure{std::move(message)}); }

  [[nodiscard]] static QueueStatus queue_status(const RemoteRun& run) {
    if (!run.queue) return {};
    return {.job = "job " + run.id,
            .is_waiting = run.is_waiting(),
            .why = "Resources",
            .tries = run.queue->tries,
            .why_again = run.queue->tries > 0 ? "it was preempted" : ""};
  }

  [[nodiscard]] Report report() const { return report_of(run_); }

  [[nodiscard]] Report report_of(const std::shared_ptr<RemoteRun>& run) const {
    if (!instance_.folders.contains(run->id)) return {.clock = now(), .is_absent = true};
    return {.job = run->state.job,
            .clock = now(),
            .time_left = agent::stop_time(run->state).at - (run->is_waiting() ? run->queue->stopped_at : now()),
            .stdout_size = run->output.size(),
            .disk_free = 90 * kGiB,
            .disk_size = 100 * kGiB,
            .powered_off_at = run->state.terms.guarded ? instance_.off_since : std::nullopt,
            .has_spot_notice = instance_.has_notice,
            .is_set_up = run->state.role == Role::kDev && !run->is_waiting(),
            .revision = run->state.revision,
            .collector = run->state.collector,
            .is_collected = run->state.is_collected,
            .queue = queue_status(*run),
            .metrics_size = run->journal.size()};
  }

  void answer(const Hello& hello) {
    const bool is_new = !instance_.folders.contains(hello.run_id);
    run_ = is_new ? std::make_shared<RemoteRun>(RemoteRun{hello.run_id}) : instance_.folders[hello.run_id];
    if (!hello.terms || (hello.keeps_terms && is_new)) return reply(report());
    agent::give_charge(run_->state, hello.wish, now());
    computer_ = hello.wish.computer;
    is_vouched_for_ = true;
    if (hello.keeps_terms) return reply(report());
    if (is_new && !hello.takes_over.empty() && hello.terms->guarded &&
        (!instance_.folders.contains(hello.takes_over) || instance_.next_event() < now() + 3s))
      return fail("the kept machine's time is up");
    if (is_new) instance_.all_runs.push_back(instance_.folders[hello.run_id] = run_);
    agent::RunState& state = run_->state;
    state.client_seen_at = now();
    if (agent::takes_terms(state, hello)) {
      if (!hello.bytes.empty()) run_->papers = hello.bytes;
      agent::take_terms(state, hello);
    }
    if (connection_ == 0) connection_ = ++state.connection;
    agent::note_attempt(state, hello);
    instance_.folders.erase(hello.takes_over);
    if (state.terms.guarded) instance_.guarded = run_;
    reply(report());
  }

  void answer(const AskPapers& /*request*/) {
    Papers papers;
    for (const auto& folder : instance_.folders) {
      if (!folder.second->papers.empty()) papers.all.push_back(folder.second->papers);
    }
    reply(papers);
  }

  void answer(const Relay& question) try {
    Computer& controller = *run_->controller;
    world_.act_as(controller,
                  [&] { reply(Shown{.bytes = relay::answer(*controller.ledger, question.bytes), .status = 0}); });
  } catch (const Error& error) {
    fail(error.what());
  }

  void answer(const Survey& /*request*/) { reply(Host{.address = instance_.id, .free_ports = {1, 2, 3}}); }
  void answer(const Claim& /*request*/) { reply(Claimed{true}); }

  void answer(const Upload& offer) {
    if (run_->state.job.phase != Phase::kWaiting) return fail("the job has started already");
    Manifest offered;
    unpack_manifest(offer.bytes, offered);
    upload_ = offer.name;
    run_->uploads[upload_].clear();
    reply(Needs{std::string(offered.size(), '1')});
  }

  void answer(const Batch& batch) {
    for_each_piece(batch, [this](const Piece& piece, std::string_view bytes) {
      if (piece.entry.is_file()) run_->uploads[upload_][piece.entry.path] += bytes;
    });
  }

  void answer(const Seal& /*request*/) { reply(Sealed{}); }

  void answer(const Start& start) {
    is_cut_ = run_->state.connection != connection_;
    if (!is_cut_ && run_->state.job.phase == Phase::kWaiting) {
      instance_.start_job(*run_, start, now());
      if (start.role == Role::kController) start_controller(world_, instance_, *run_);
    }
    reply(report());
  }

  void answer(const Install& /*request*/) { reply(Installed{true}); }
  void answer(const Enlist& run) { enlisted_.push_back(run); }

  void answer(const Submit& order) {
    is_cut_ = run_->state.connection != connection_;
    const bool is_new = !is_cut_ && run_->state.job.phase == Phase::kWaiting;
    for (const Enlist& run : std::exchange(enlisted_, {})) {
      if (is_new) instance_.submit(run, order, now());
    }
    reply(report());
  }

  void answer(const Glance& glance) {
    Glanced glanced;
    for (const std::string& id : glance.run_ids) {
      const auto run =
          instance_.folders.contains(id) ? instance_.folders[id] : std::make_shared<RemoteRun>(RemoteRun{id});
      glanced.reports.push_back(report_of(run));
      if (glance.cancels) Instance::stop_job(*run, Ending::kCancelled, now());
    }
    reply(glanced);
  }

  void answer(const Watch& watch) {
    if (run_->state.job.phase == Phase::kRunning && run_->output.size() <= watch.stdout_offset) {
      runtime->sleep(watch.patience);
      require_link();
    }
    Report news = report();
    if (news.is_absent) return reply(news);
    news.bytes = run_->output.substr(std::min<std::size_t>(watch.stdout_offset, run_->output.size()));
    news.stdout_length = news.bytes.size();
    news.metrics = run_->journal.substr(std::min<std::size_t>(watch.metrics_offset, run_->journal.size()));
    is_look_ = run_->state.job.phase == Phase::kRunning && news.bytes.empty();
    reply(news);
  }

  void answer(const Stop& /*request*/) {
    run_->state.cancel_requested = true;
    Instance::stop_job(*run_, Ending::kCancelled, now());
    reply(Done{});
  }

  void answer(const List& request) {
    reply(ListingPart{.entries = request.what == List::What::kResults ? listing_of(run_->results) : Manifest(),
                      .last = true,
                      .job_is_running = run_->is_running()});
  }

  void answer(const Fetch& fetch) {
    Batcher batcher([this](Batch batch) { reply(std::move(batch)); });
    for (const Wanted& file : fetch.files) {
      if (run_->controller != nullptr) {
        const Fd real = try_open_file(parcel_of(world_, *run_) / file.entry.path, O_RDONLY);
        if (real) batcher.add(file.entry, file.offset, read_unchanged(real.get(), file.entry));
        continue;
      }
      batcher.add(file.entry, file.offset, [&](std::uint64_t offset, std::uint64_t length) {
        return run_->results.at(file.entry.path).substr(offset, length);
      });
    }
    batcher.flush();
    reply(Done{});
  }

  void answer(const Idle& idle) {
    if (run_->state.job.phase != Phase::kEnded) return fail("a machine is kept only once its job has ended");
    run_->state.idle_until = now() + idle.span;
    run_->state.is_collected = true;
    reply(Done{});
  }

  void answer(const Remove& /*request*/) {
    Instance::stop_job(*run_, Ending::kCancelled, now());
    instance_.folders.erase(run_->id);
    reply(Done{});
  }

  void answer(const ClearCache& /*request*/) { reply(Done{}); }

  template <class Other>
  static void answer(const Other& /*request*/) {
    throw Broken{"the client sent what no story needs"};
  }

  World& world_;
  Instance& instance_;
  CancelCheck cancel_check_;
  int outages_ = world_.here->outages;
  int greetings_ = 0;
  std::string computer_;
  int boots_ = instance_.boots;
  std::shared_ptr<RemoteRun> run_;
  std::uint64_t connection_ = 0;
  std::string upload_;
  std::vector<Enlist> enlisted_;
  std::deque<Message> replies_;
  bool has_answered_ = false;
  bool is_look_ = false;
  bool is_cut_ = false;
  bool is_vouched_for_ = false;
};

class AgentTransport : public Transport {
 public:
  AgentTransport(World& world, std::string instance_id)
      : Transport(kDefaultRemoteDir), world_(world), instance_id_(std::move(instance_id)) {}

  [[nodiscard]] Command command(const std::string& /*script*/) const override { return {}; }

  [[nodiscard]] std::unique_ptr<Line> open_line(const CancelCheck& cancel_check) const override {
    pause(1ms, cancel_check);
    Instance* instance = world_.find_instance(instance_id_);
    if (world_.is_offline() || instance == nullptr || instance->state != Instance::State::kOn ||
        now() < instance->reachable_at) {
      runtime->sleep(2s);
      throw LinkLost("no answer");
    }
    return std::make_unique<AgentLine>(world_, *instance, cancel_check);
  }

 private:
  World& world_;
  std::string instance_id_;
};

}  // namespace

std::unique_ptr<Transport> transport_to_instance(World& world, const std::string& instance_id) {
  return std::make_unique<AgentTransport>(world, instance_id);
}

}  // namespace rrun::sim
