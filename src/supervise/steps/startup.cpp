#include "supervise/steps/startup.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "control/carrying.hpp"
#include "job/budget.hpp"
#include "preflight/start_order.hpp"
#include "project/project_plan.hpp"
#include "supervise/session/holder.hpp"
#include "supervise/session/notices.hpp"
#include "supervise/session/shared_records.hpp"
#include "supervise/steps/dev.hpp"
#include "supervise/steps/failed_start.hpp"
#include "supervise/steps/job_start.hpp"
#include "supervise/steps/provisioning.hpp"
#include "supervise/steps/queueing.hpp"
#include "wire/names.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

constexpr Seconds kLongestStartOfDevices = 10min;

class Startup {
 public:
  Startup(Session& session, Connection& connection, const Payload& payload)
      : session_(session),
        connection_(connection),
        events_(session.events()),
        job_(job_to_start(session.run())),
        payload_(payload) {}

  void run() {
    const auto awake = stay_awake();
    if (session_.run().kind == RunKind::kDev && session_.machine_record().plan.spot)
      throw Error("a dev machine parks when it is idle, and this one would have no disk that lasts",
                  "Name a storageClassName in --pod-template.");
    acquire();
    std::optional<Snapshot> snapshot(std::in_place, root_of(session_.run().project, job_), session_.files().snapshot());
    connect([&](AgentLink& link) { ask_ahead(session_, link, *snapshot, named_image()); });
    const bool is_in_image = session_.traits().is_container;
    const std::string name = is_in_image               ? ""
                             : job_.dockerfile.empty() ? preflight_.image.image
                                                       : session_.run().project.base_image;
    if (is_in_image) image_ = wire::Image{preflight_.image.image};
    if (!name.empty()) image_ = begin_pull(session_, connection_, name);
    if ((is_in_image || preflight_.image.image.empty()) && job_.installs_deps() && session_.traits().is_acquired) {
      const std::vector<MeetingPlace> alone = {{host_.address, host_.free_ports}};
      begin_install(session_, connection_,
                    make_start(session_.run(), payload_, preflight_, host_, alone, image_.value_or(wire::Image())));
    }
    begin_inputs(session_, connection_);
    upload_folder(session_, connection_, *snapshot);
    snapshot.reset();
    overlays_ = upload_overlays(session_, connection_);
    inputs_ = finish_inputs(session_, connection_);
    if (!name.empty() && !image_ && !(image_ = finish_pull(session_, connection_, name))) job_.image = "none";
    if (!job_.dockerfile.empty()) image_ = build_image(session_, connection_, preflight_.image.image);
    if (session_.traits().is_queued) enlist();
    try {
      connection_.with_link([&](AgentLink& link) {
        if (session_.stage() == Stage::kPreparing) start(link);  // else the machine is asked what came of it
      });
    } catch (const AgentError&) {
      confirm_start(session_, connection_);
      if (session_.stage() == Stage::kPreparing) throw;
    }
  }

  void run_again() {
    job_.image = session_.run().image.empty() ? "none" : session_.run().image;
    job_.dockerfile.clear();
    image_ = wire::Image{session_.run().image};
    connect();
    inputs_ = finish_inputs(session_, connection_);  // an instance's NVMe disk does not last through a stop
    if (session_.traits().is_queued) enlist();
    connection_.with_link([&](AgentLink& link) { return send_start(link, prepare_start(link)); });
  }

 private:
  // The machine is ours only once its agent has moved the deadline.
  bool has_kept_instance() {
    const MachineRecord machine = session_.machine_record();
    if (machine.keep.previous_run_id.empty() || session_.run().attempt.number > 1) return false;
    events_.begin("connect", "Connecting");
    if (connection_.try_to_open(4s)) return true;
    if (session_.machine().observe() == Presence::kUp) {
      session_.machine().admit_this_computer();
      if (connection_.try_to_open(session_.machine().transport(Patience::kLong)->time_to_connect())) return true;
    }
    events_.note(
        fmt::format("The kept {} {} is no longer available", session_.traits().machine_word(), machine.instance.id));
    give_up_instance(session_);
    return false;
  }

  void acquire() {
    if (session_.run().is_guest()) wait_for_holder(session_);
    if (!has_own_machine(session_.run()) || has_kept_instance()) return;
    session_.forget_deadline();
    events_.begin("launch", "Launching " + (session_.traits().is_container ? "a pod" : job_.on));
    const std::string acquired = session_.machine().acquire();
    session_.note_progress();
    session_.terms();  // from here on start-up has a deadline
    events_.end("Launched " + acquired);
  }

  // Empty unless it is to be pulled whatever the machine turns out to be.
  [[nodiscard]] std::string named_image() const {
    const bool is_named =
        session_.traits().has_docker() && job_.dockerfile.empty() && !is_one_of(job_.image, {"", "none", "auto"});
    return is_named ? job_.image : "";
  }

  // The checks come first here, so that a job that cannot work fails before any file is sent. `ahead` asks what comes
  // next, in the same round trip.
  void connect(const Connection::Ahead& ahead = {}) {
    events_.begin("connect", "Connecting");
    const auto ask = [&](AgentLink& link) {
      if (session_.traits().is_queued) return;
      ask_for_survey(link, false);
      if (ahead) ahead(link);
    };
    connection_.with_link([this](AgentLink& link) { examine_at_first(link); }, ask);
    try_open_file(session_.files().upload_mark(), O_WRONLY | O_CREAT);
    const MachineRecord machine = session_.machine_record();
    const MachineState& instance = machine.instance;
    events_.end(fmt::format("Connected to {}", !instance.address.empty() ? instance.address
                                               : !instance.id.empty()    ? instance.id
                                                                         : machine.target));
    preflight_.require();
    if (!preflight_.inventory.fault.empty()) events_.note(preflight_.checks.front().finding);
    if (session_.traits().is_queued) events_.note("Asking for " + booking_.description);
  }

  void examine_at_first(AgentLink& link) {
    // Only a first upload into an empty folder is known to need all that space.
    const bool is_fresh =
        session_.run().reuse.workspace.empty() && job_.inputs.empty() && !path_exists(session_.files().upload_mark());
    // On an instance that has just booted, the driver may take a moment.
    for (const Instant began_at = now();; pause(1s, session_.cancel_check())) {
      examine(link, is_fresh ? session_.run().totals.upload_bytes : 0, false);
      const Inventory& machine = preflight_.inventory;
      const Seconds patience = machine.is_starting ? kLongestStartOfDevices : 20s;
      if (machine.fault.empty() || !session_.traits().is_acquired || now() > began_at + patience) break;
    }
  }

  void book(AgentLink& link, std::uint64_t disk_needed) {
    const auto report = link.ask<wire::Report>(wire::Hello{session_.run().id});
    booking_ = session_.machine().book(session_.run(), link);
    preflight_ = preflight(job_, {}, host_ = booking_.node, report.disk_free, disk_needed, session_.run().kind);
  }

  void ask_for_survey(AgentLink& link, bool wants_runtimes) {
    link.send_ahead(wire::Hello{session_.run().id});
    wire::Survey request = survey_for(job_, payload_.variables);
    request.wants_runtimes = wants_runtimes;
    request.wants_network = job_.nodes > 1 || !job_.launcher.empty();
    link.send_ahead(request);
  }

  void examine(AgentLink& link, std::uint64_t disk_needed, bool wants_runtimes) {
    if (session_.traits().is_queued) return book(link, disk_needed);
    std::optional<wire::Host> early = link.take_early<wire::Host>();
    if (!early) ask_for_survey(link, wants_runtimes);
    host_ = early ? std::move(*early) : link.take_early<wire::Host>().value();
    const auto report = link.take_early<wire::Report>().value();
    preflight_ =
        preflight(job_, session_.machine_record().plan, host_, report.disk_free, disk_needed, session_.run().kind);
  }

  // On the link that will carry the start, since a claim lasts only as long as that.
  void claim_devices(AgentLink& link) {
    if (preflight_.inventory.devices.empty()) return;
    const Instant began_at = now();
    for (Words announced;; pause(1s, session_.cancel_check())) {
      examine(link, 0, !preflight_.image.image.empty() && session_.traits().has_docker());
      preflight_.require();
      if (preflight_.inventory.is_starting && job_.devices != 0 && now() < began_at + kLongestStartOfDevices) continue;
      const auto& [devices, holders] = preflight_.allocation;
      if (holders.empty()) {
        const wire::Claim claim{each_of(devices, &Device::claim_number), job_.shares_devices};
        if (link.ask<wire::Claimed>(claim).granted) return;
      } else if (std::exchange(announced, holders) != holders) {
        events_.warn(fmt::format("Waiting for devices that run {} is using", join(holders, " and run ")));
      }
    }
  }

  // No node starts before all can.
  std::vector<MeetingPlace> meet_other_nodes(AgentLink& link) {
    const MeetingPlace own{host_.address, host_.free_ports, preflight_.procs};
    if (job_.nodes == 1) return {own};
    if (own.address.empty()) throw Error("the machine has no IPv4 address at which the other nodes could reach it");
    if (!session_.run().node.meeting_place) session_.update([&](RunRecord& run) { run.node.meeting_place = own; });
    for (;; pause(kCancelCheckInterval, session_.cancel_check())) {
      std::vector<MeetingPlace> places;
      for (const RunRecord& node : session_.all_nodes()) {
        if (node.node.meeting_place) places.push_back(*node.node.meeting_place);
      }
      if (std::ranges::any_of(places, [&](const MeetingPlace& place) { return place.procs != own.procs; }) &&
          !job_.launcher.empty()) {
        throw Error("the nodes have different numbers of devices", "Give --devices or --procs that all of them have.");
      }
      if (places.size() == static_cast<std::size_t>(job_.nodes)) return places;
      link.ask<wire::Report>(wire::Hello{session_.run().id});  // the guard wants to hear that we are still here
    }
  }

  // Makes the environment, and the orders of all runs that are submitted with this one.
  void enlist() {
    const std::vector<MeetingPlace> places(static_cast<std::size_t>(job_.nodes), {.procs = preflight_.procs});
    wire::Start own = make_order(session_, payload_, places);
    own.overlays = overlays_;
    own.environment = install_before_queueing(session_, connection_, own);
    enlisted_ = {{session_.run().id, session_.terms(), own}};
    for (const RunRecord& run : session_.ledger().submitted_with(session_.run())) {
      session_.cancel_check()();
      Session other(session_.ledger(), run.id, session_.notify());
      other.ignore_cancel_and_deadline();
      other.set_has_remote_folder(true);
      wire::Start order = make_order(
          other, run.visible_id() == session_.run().id ? payload_ : payload_for(other.ledger(), run), places);
      Connection its_own(other);
      order.overlays = upload_earlier_results(other, its_own);
      order.environment = own.environment;
      enlisted_.push_back({run.id, other.terms(), std::move(order)});
    }
  }

  wire::Report send_start(AgentLink& link, const wire::Start& order) {
    if (!session_.traits().is_queued) return link.ask<wire::Report>(order);
    for (const wire::Enlist& run : enlisted_) link.send(run);
    return link.ask<wire::Report>(with_series(booking_.order, session_.ledger(), session_.run()));
  }

  wire::Start prepare_start(AgentLink& link) {
    if (session_.traits().is_queued) return enlisted_.front().start;
    if (job_.image == "none") preflight_.image = {};
    claim_devices(link);
    wire::Start order = make_order(session_, payload_, meet_other_nodes(link));
    order.overlays = overlays_;
    return order;
  }

  wire::Start make_order(Session& of, const Payload& payload, const std::vector<MeetingPlace>& places) {
    wire::Start order = make_start(of.run(), payload, preflight_, host_, places, image_.value_or(wire::Image()));
    order.inputs = inputs_;
    order.notify = notify_order(of);
    if (!order.store.empty()) order.record = record_to_share(session_.ledger(), session_.run());
    if (session_.run().kind == RunKind::kDev) {
      if (job_.jupyter) order.variables[jupyter::kAtOnceVariable] = "1";
      order.variables[jupyter::kPortVariable] = std::to_string(session_.run().dev.jupyter_port);
      order.variables[jupyter::kTokenVariable] = jupyter_token(session_.files());
      order.secret_names.emplace_back(jupyter::kTokenVariable);
    }
    return order;
  }

  void start(AgentLink& link) {
    const wire::Start order = prepare_start(link);
    if (session_.run().is_guest()) require_working_holder(session_);
    session_.machine().park_on_power_off(true);
    session_.cancel_check()();
    session_.update([&](RunRecord& run) {
      run.image = order.is_in_pod ? preflight_.image.image : order.image;
      run.image_digest = image_ ? image_->digest : "";
      run.queue.time_limit = booking_.order.time_limit;
      run.skipped_entrypoint =
          image_ && !image_->entrypoint.empty() && !job_.entrypoint && order.command == payload_.command;
      run.life = after(run.life, {kStartSent});
    });
    if (session_.stage() == Stage::kStarting) record_start(session_, send_start(link, order));
  }

  Session& session_;
  Connection& connection_;
  EventLog& events_;
  Job job_;
  const Payload& payload_;
  std::optional<wire::Image> image_;
  Words overlays_;
  Variables inputs_;
  wire::Host host_;
  Preflight preflight_;
  Booking booking_;
  std::vector<wire::Enlist> enlisted_;
};

// A run that has done work, or is one of many, waits for a supervisor that has its secrets.
Payload payload_from_here(Ledger& ledger, const RunRecord& run) try {
  return payload_for(ledger, run);
} catch (const Error& error) {
  if (run.attempt.number == 1 && run.series_id.empty()) throw;
  throw Stalled(error.what(), "Set it here, or end the run with `rrun cancel`.");
}

}  // namespace

void start_run(Session& session, Connection& connection, const std::optional<Payload>& payload) try {
  if (!session.run().queue.submitter_id.empty()) return follow_submitter(session);
  if (session.cancel_requested()) throw Interrupted{Interrupted::Reason::kCancelled};
  try {
    const MachineState instance = session.machine_record().instance;
    const bool is_only_to_collect = instance.started_for_collection && instance.attempt >= session.run().attempt.number;
    if (is_only_to_collect || !path_exists(session.files().snapshot()) || !session.run().is_launched_here())
      throw Error("the machine powered off before the job had started", "Launch it again.");
    Startup(session, connection, payload ? *payload : payload_from_here(session.ledger(), session.run())).run();
  } catch (const Error& error) {
    if (!error.may_pass() && may_replace_taken_machine(session)) throw loss_of_machine(session);
    if (error.may_pass() || !may_start_over(session) || session.machine().observe() == Presence::kUp) throw;
    start_over(session, connection);
  }
} catch (const CapTooSmall& error) {
  const std::string why = fmt::format("too little of {} is left to start the job", error.what_is_short());
  session.record({kAborted, Outcome::kLimit, {why, error.cure()}});
} catch (const NeedsUser&) {
  throw;
} catch (const std::exception& failure) {
  const Error error = as_error(failure);
  if (session.stage() != Stage::kPreparing || error.may_pass()) throw;
  session.record({kAborted, Outcome::kFailed, {error.what(), error.cure()}});
}

void restart_job(Session& session, Connection& connection, const Payload& payload) {
  Startup(session, connection, payload).run_again();
}

}  // namespace rrun
