#include "target/kube/pod_machine.hpp"

#include "job/carried.hpp"

namespace rrun::kube {
namespace {

// The guard comes first.
constexpr Seconds kMarginOfCluster = 2min;

class PodTransport : public Transport {
 public:
  PodTransport(Kubectl kubectl, std::string pod, std::string run_id)
      : Transport(kFolder), kubectl_(std::move(kubectl)), pod_(std::move(pod)), run_id_(std::move(run_id)) {}

  // A user that the image does not know has no home and no name, and Python wants both.
  [[nodiscard]] Command command(const std::string& line) const override {
    const std::string script = fmt::format(
        R"(export USER="${{USER:-rrun}}"; [ -w "$HOME" ] || {{ export HOME={}/home; mkdir -p "$HOME"; }}; exec {})",
        kFolder, line);
    return kubectl_.command({"exec", "--stdin", "--container", kContainer, "pod/" + pod_, "--", "sh", "-c", script});
  }

  [[nodiscard]] std::string run_that_carries_ports() const override { return run_id_; }

 private:
  Kubectl kubectl_;
  std::string pod_;
  std::string run_id_;
};

// A controller on a host may know the cluster by another name.
Place place_from_here(Place place, const RunRecord& run) {
  if (!run.controller.id.empty() && !run.job.cloud.option("context").empty())
    place.context = run.job.cloud.option("context");
  if (!run.controller.id.empty()) place.server.clear();
  return place;
}

}  // namespace

Nameplate nameplate_for(const RunRecord& run, const MachineRecord& machine) {
  const MachinePlan& plan = machine.plan;
  return {.run = run.visible_id(),
          .machine = machine.shared_id(),
          .name = run.job.name,
          .kind = run.kind,
          .created_at = std::floor(run.life.created_at.time_since_epoch().count()),
          .controller = environment_value(carried::kController).value_or(""),
          .owner = plan.owner,
          .type = plan.type,
          .vendor = plan.vendor,
          .devices = plan.devices,
          .nodes = plan.nodes,
          .disk_gib = plan.disk_gib};
}

std::string name_of_launch(const MachineRecord& machine, int launches) {
  return "rrun-" + machine.shared_id() + (launches > 1 ? fmt::format("-r{}", launches) : "");
}

Seconds first_deadline(const Job& job) { return job.boot_timeout + 30s; }

PodMachine::PodMachine(MachineContext context, MachineRecord machine)
    : context_(std::move(context)),
      machine_(std::move(machine)),
      own_(PodRecord::of(machine_)),
      kubectl_(place_from_here(own_.place, current_run()), context_.cancel_check,
               std::max<Seconds>(context_.patience, 5s)) {}

std::unique_ptr<Transport> PodMachine::transport(Patience /*patience*/) const {
  return std::make_unique<PodTransport>(Kubectl(kubectl_.place()), own_.pod, context_.run_id);
}

std::string PodMachine::advice_if_silent() const {
  return fmt::format("Check that this works: {}",
                     shell_join(kubectl_.command({"exec", own_.pod, "--", "sh", "-c", "true"}).words));
}

Nameplate PodMachine::nameplate() const {
  const RunRecord run = current_run();
  Nameplate plate = nameplate_for(run, machine_);
  if (run.series_id.empty()) return plate;
  const RunRecord whole = context_.ledger.run(plate.whole = run.series_id);
  plate.whole_name = whole.job.name;
  plate.whole_kind = whole.kind;
  return plate;
}

void PodMachine::save() {
  context_.ledger.update_machine(machine_.id, [this](MachineRecord& stored) {
    if (!stored.keep.successor_id.empty()) return;  // the pod is another record's now
    own_.store_in(stored);
    stored.instance = machine_.instance;
    stored.bill = machine_.bill;
    stored.budget_from = machine_.budget_from;
  });
}

void PodMachine::amend_bill(const std::function<void(Bill&)>& change) {
  change(machine_.bill);
  save();
}

// Another cluster would not have the pod either, and that must not pass for its end.
void PodMachine::check_identity() {
  const Place& place = kubectl_.place();
  if (is_identity_known_ || place.server.empty()) return;
  if (const std::string server = require_place(place.context, place.name_space).server; server != place.server) {
    throw WrongAccount(fmt::format("run {} is on the cluster at {}, but the context {} now names {}", context_.run_id,
                                   place.server, printable(place.context), printable(server)),
                       "Go back to the kubeconfig with which you launched it, and try again.");
  }
  is_identity_known_ = true;
}

void PodMachine::take_running(const Json& pod) {
  MachineState& instance = machine_.instance;
  own_.pod = name_of_object(pod);
  instance.state = "running";
  instance.address = text_at(pod, "spec/nodeName");
  if (!machine_.plan.spot && instance.volume.empty()) instance.volume = own_.pod + "-" + kVolume;
}

Sighting PodMachine::look() {
  const Json objects = kubectl_.list(selector());
  if (objects.empty()) check_identity();
  Sighting seen = sight(objects, own_.name, machine_.node);
  const auto known = [this] { return std::tuple(machine_.instance.state, own_.pod, own_.stop.why.message); };
  const auto before = known();
  machine_.instance.state = seen.state();
  // With no claim, a pod that a queue has made anew has nothing of the run.
  if (machine_.plan.spot && !own_.pod.empty() && name_of_object(seen.pod) != own_.pod)
    machine_.instance.state = "terminated";
  if (machine_.instance.is_running()) take_running(seen.pod);
  const bool may_learn = own_.job == own_.name && (!own_.stop.why || own_.stop.is_guess);
  if (const Stop stop = why_stopped(seen);
      may_learn && machine_.instance.state != "pending" && (!own_.stop.why || !seen.first_job.is_null()))
    own_.stop = stop;
  if (known() != before) save();
  return seen;
}

Presence PodMachine::observe() {
  if (!machine_.instance.launch_asked_at || std::exchange(is_just_seen_, false)) return Presence::kUp;
  if (own_.is_deleted) return Presence::kGone;
  const std::optional<Nameplate> plate = Nameplate::on(look().claim);
  // Its launcher has kept it for a later run, whose results must not go with this one.
  if (const RunRecord run = current_run();
      run.sharing.standing == Standing::kVisitor && plate && plate->run != run.visible_id())
    return Presence::kGone;
  return machine_.instance.is_ended()    ? Presence::kGone
         : machine_.instance.is_parked() ? Presence::kParked
                                         : Presence::kUp;
}

Absence PodMachine::explain_stop() {
  if (!own_.stop.why) look();
  return own_.stop;
}

Absence PodMachine::explain_absence() {
  constexpr const char* kWithoutClaim = "It had no claim, so only the files that were copied out before are kept.";
  if (own_.stop.was_taken)
    return {own_.stop.outcome, {own_.stop.why.message, machine_.plan.spot ? kWithoutClaim : own_.stop.why.cure}};
  if (!machine_.plan.spot)
    return {Outcome::kUnknown,
            {fmt::format("{} and its claim are gone from {}", machine_.instance.id, printable(own_.place.name())),
             "If you have fetched the run on another computer, its results are there."}};
  const std::string how =
      own_.stop.why ? own_.stop.why.message : "pod ended itself when --hold had passed with this computer away";
  return {Outcome::kLost, {"the " + how, kWithoutClaim}};
}

Json PodMachine::deadline_at(Instant moment) const {
  const Seconds span = moment - own_.job_asked_at;
  return {{"spec", {{"activeDeadlineSeconds", is_finite(span) ? Json(std::llround(span.count())) : Json()}}}};
}

void PodMachine::renew_deadline() {
  kubectl_.patch("job/" + own_.job, deadline_at(machine_.bill.power_off_by + kMarginOfCluster));
}

std::string PodMachine::acquire() {
  MachineState& instance = machine_.instance;
  const RunRecord run = current_run();
  if (instance.attempt < run.attempt.number) start_over();
  if (!instance.launch_asked_at) {
    own_.name = own_.job = name_of_launch(machine_, own_.launches);
    instance.launch_asked_at = machine_.budget_from = own_.job_asked_at = now();
    instance.id = machine_.plan.nodes == 1 ? own_.name : fmt::format("{}-{}", own_.name, machine_.node);
    instance.type = machine_.plan.type;
    instance.state = "pending";
    save();
  }
  if (own_.pod.empty()) {
    create_job(job_manifest(parse_json(own_.work_pod),
                            {own_.name, own_.name, nameplate(), run.job.boot_timeout, first_deadline(run.job)}));
    wait_until_running();
    machine_.budget_from = now();  // the wait counts against no limit
    machine_.bill.power_off_by = now() + budget_of(current_run(), machine_).power_off_by;
    save();
    is_just_seen_ = true;
  }
  // Beside the upload, which may take longer than the first deadline allows.
  renewal_ = std::async(std::launch::async, [kubectl = Kubectl(kubectl_.place()), job = "job/" + own_.job,
                                             change = deadline_at(machine_.bill.power_off_by + kMarginOfCluster)] {
    return kubectl.patch(job, change);
  });
  return "pod " + own_.pod;
}

void PodMachine::start_over() {
  release();
  own_ = own_.as_planned();
  ++own_.launches;
  machine_.instance = {.attempt = current_run().attempt.number};
  machine_.bill.power_off_by = kNever;
  save();
}

// True if there were any. Nothing in them needs time to end. Pods go before their Job: the cluster would delete them
// with all their grace, which a kubelet that has begun to wait does not shorten, and the devices would stay held.
bool PodMachine::delete_own_objects(const Words& kinds) {
  const Json objects = kubectl_.list(selector());
  Words names;
  for (const std::string& kind : kinds) {
    for (const Json& object : objects) {
      if (to_lower(text_at(object, "kind")) == kind &&
          name_of_object(object).starts_with(prefix_of_node(own_.name, machine_.node)))
        names.push_back(kind + "/" + name_of_object(object));
    }
  }
  if (!names.empty()) kubectl_.run(Words{"delete", "--ignore-not-found", "--wait=false", "--grace-period=1"} + names);
  return !names.empty();
}

// The nodes share the Job, so the last to go deletes it.
void PodMachine::release() {
  if (!machine_.instance.launch_asked_at || own_.is_deleted) return;
  const auto has_other_nodes = [this] {
    return std::ranges::any_of(context_.ledger.nodes(current_run().visible_id()), [this](const RunRecord& node) {
      const MachineRecord other = context_.ledger.machine(node.machine_id);
      return other.id != machine_.id && other.instance.launch_asked_at && !PodRecord::of(other).is_deleted &&
             !other.instance.is_ended();
    });
  };
  if (machine_.plan.nodes > 1) {
    if (!delete_own_objects({"pod", "job", "persistentvolumeclaim"})) check_identity();
    machine_.instance.state = "terminated";
    save();
  }
  if (machine_.plan.nodes == 1 || !has_other_nodes()) {
    const Json deleted = kubectl_.run({"delete", "pods,jobs,persistentvolumeclaims", "--selector=" + selector(),
                                       "--wait=false", "--grace-period=1", "--output=name"});
    if (deleted.get<std::string>().empty()) check_identity();
  }
  machine_.instance.state = "terminated";
  own_.is_deleted = true;
  save();
}

// A claim goes with its pod, unless it has a further owner that lasts.
void PodMachine::park_on_power_off(bool parks) {
  Nameplate plate = nameplate();
  if (parks && !machine_.keep.first_id.empty())
    kubectl_.patch("job/" + own_.name, {{"metadata", {{"annotations", {{kNameplate, plate.text()}}}}}});
  if (!machine_.plan.spot) {
    plate.small_pod = own_.small_pod;
    Json change;
    change["metadata"]["annotations"][kNameplate] = plate.text();
    change["metadata"]["ownerReferences"][0] = parks ? Json{{"uid", own_.namespace_uid},
                                                            {"apiVersion", "v1"},
                                                            {"kind", "Namespace"},
                                                            {"name", own_.place.name_space}}
                                                     : Json{{"uid", own_.namespace_uid}, {"$patch", "delete"}};
    if (!kubectl_.patch("persistentvolumeclaim/" + machine_.instance.volume, change))
      throw Error("the pod's claim is gone", "Launch it again.");
  }
  if (parks && !(renewal_.valid() && renewal_.get())) renew_deadline();
}

void PodMachine::park() {
  if (observe() != Presence::kUp) return;
  if (machine_.plan.spot) return release();
  own_.job.clear();  // so that this is not taken for somebody else's doing
  save();
  delete_own_objects({"pod", "job"});
  for (const Instant deadline = now() + 1min; look().state() == "running" && now() < deadline;)
    pause(500ms, context_.cancel_check);
}

void PodMachine::wake(Purpose purpose) try {
  const Sighting seen = look();
  if (!machine_.instance.is_parked()) return;
  const RunRecord run = current_run();
  const bool is_for_work = purpose == Purpose::kWork;
  const Seconds longest = time_allowed(run, machine_, purpose, machine_.plan.type, 0);
  const bool is_under_way = seen.wakes > 0 && !is_finished(seen.job) && !is_for_work &&
                            (seen.pod.is_null() || text_at(seen.pod, "status/phase") == "Pending");
  if (seen.wakes > 0 && !is_under_way) delete_own_objects({"job"});
  own_.wakes = is_under_way ? seen.wakes : std::max(own_.wakes, seen.wakes) + 1;
  own_.job = fmt::format("{}w{}", prefix_of_node(own_.name, machine_.node), own_.wakes);
  own_.job_asked_at = now();
  if (is_for_work) own_.stop = {};
  if (const auto plate = Nameplate::on(seen.claim); plate && own_.small_pod.empty()) own_.small_pod = plate->small_pod;
  machine_.instance.started_for_collection = !is_for_work;
  machine_.instance.volume = name_of_object(seen.claim);
  save();
  context_.note(
      fmt::format("Starting a {} on the claim {}", is_for_work ? "pod" : "small pod", machine_.instance.volume));
  create_job(job_manifest(parse_json(is_for_work ? own_.work_pod : own_.small_pod),
                          {own_.job, own_.name, nameplate(), run.job.boot_timeout, first_deadline(run.job),
                           machine_.instance.volume, own_.stop.was_taken}));
  wait_until_running();
  if (is_for_work) machine_.budget_from = now();
  machine_.bill.power_off_by = now() + longest;
  save();
  renew_deadline();
} catch (const Error& error) {
  throw Error(
      fmt::format("{}\nThe results are safe on the claim {} in {}.", error.what(), machine_.instance.volume,
                  printable(own_.place.name())),
      fmt::format("{} Then: rrun {}", error.cure(), purpose == Purpose::kWork ? "dev" : "fetch " + context_.run_id),
      error.kind());
}

void PodMachine::grow_disk(int gib) {
  if (machine_.plan.spot) throw Error("the pod has no claim that could grow", "Leave --disk out.");
  Json change;
  change["spec"]["resources"]["requests"]["storage"] = fmt::format("{}Gi", gib);
  try {
    kubectl_.patch("persistentvolumeclaim/" + machine_.instance.volume, change);
  } catch (const Error& error) {
    if (!contains(error.what(), "resize")) throw;
    throw Error("the storage class of the pod's claim cannot grow a volume",
                "Give a larger --disk at the next launch.");
  }
  context_.ledger.update_machine(machine_.id,
                                 [&](MachineRecord& stored) { stored.plan.disk_gib = machine_.plan.disk_gib = gib; });
}

}  // namespace rrun::kube
