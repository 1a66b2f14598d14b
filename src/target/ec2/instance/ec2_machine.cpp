#include "target/ec2/instance/ec2_machine.hpp"

#include <algorithm>
#include <future>

#include "target/ec2/api/catalog.hpp"
#include "target/ec2/instance/stand_in.hpp"

namespace rrun::ec2 {

using enum Charge::Kind;

Ec2Machine::Ec2Machine(MachineContext context, Ec2Record machine)
    : context_(std::move(context)), machine_(std::move(machine)) {}

aws::Client& Ec2Machine::client() {
  check_identity();
  return *client_;
}

void Ec2Machine::check_identity() {
  if (identity_checked_) return;
  if (!client_) {
    const RunRecord run = current_run();  // if a controller has made the plan, that was with its own credentials
    client_.emplace(aws::ClientOptions{plan_.region, run.controller.id.empty() ? plan_.profile : run.job.cloud.profile,
                                       context_.patience, context_.cancel_check});
  }
  const std::string account = aws::caller_identity(*client_).account;
  if (account != plan_.account) {
    throw WrongAccount(fmt::format("run {} is in AWS account {}, but the credentials at hand are for account {}",
                                   context_.run_id, plan_.account, account),
                       "Switch to credentials for that account, and try again.");
  }
  identity_checked_ = true;
}

// What AWS has answered is remembered even if the ledger cannot be written, so that it can still be undone.
void Ec2Machine::update(const std::function<void(Ec2Record&)>& change) {
  change(machine_);
  is_saved_ = false;
  context_.ledger.update_machine(machine_.id, [this](MachineRecord& stored) {
    if (!stored.keep.successor_id.empty()) return;  // the instance is another record's now
    machine_.store_in(stored);
    stored.bill = machine_.bill;
    stored.budget_from = machine_.budget_from;
    stored.spent_before = machine_.spent_before;
  });
  is_saved_ = true;
}

fs::path Ec2Machine::key_folder() const { return context_.ledger.home().machine(machine_.shared_id()); }

aws::Tags Ec2Machine::tags() const {
  const RunRecord run = current_run();
  aws::Tags tags = tags_for(run, machine_);
  if (const std::string key = own_host_key(key_folder()); !key.empty()) tags[kHostKeyTag] = key;
  if (!run.series_id.empty()) tags[kPartOfTag] = part_of_tag(context_.ledger.run(run.series_id));
  return tags;
}

bool Ec2Machine::may_be_hidden() const {
  return now() < instance_.launch_asked_at.value_or(Instant()) + kConsistencyWindow;
}

std::optional<aws::Instance> Ec2Machine::look() {
  const Instant asked_at = now();
  auto instance = aws::find_instance(client(), instance_.id);
  if (!instance && !may_be_hidden()) instance = confirm_missing();
  if (instance && instance->tags.contains(kVolumeTag)) instance = follow_volume(*instance);
  if (instance && instance->state == "pending") last_seen_pending_ = asked_at;
  if (instance) take_note(*instance);
  return instance;
}

// AWS forgets an instance an hour after its end. It gives the same answer to another account, and now and then by
// mistake.
aws::Instance Ec2Machine::confirm_missing() {
  identity_checked_ = false;  // the credentials may have been renewed since
  for (int attempt = 0; attempt < 3; ++attempt) {
    pause(500ms, context_.cancel_check);
    const auto tagged = aws::find_instances(client(), {{fmt::format("tag:{}", kOwnerTag), {plan_.owner}}});
    const auto found = std::ranges::find(tagged, instance_.id, &aws::Instance::id);
    if (found != tagged.end()) return *found;
    if (auto named = aws::find_instance(client(), instance_.id)) return *named;
  }
  return {.id = instance_.id, .state = "terminated"};
}

// The record is of whichever instance has the run's volume, wherever another computer may have moved that.
aws::Instance Ec2Machine::follow_volume(const aws::Instance& seen) {
  const std::string volume = volume_of(seen);
  const bool has_it = seen.volume == volume && !seen.is_ended();
  const auto others = has_it ? std::vector<aws::Instance>() : instances_sharing(client(), volume);
  const auto other = std::ranges::find(others, volume, &aws::Instance::volume);
  aws::Instance holder = other == others.end() ? seen : *other;
  if (holder.is_ended() && !others.empty() && is_loose(client(), volume)) holder = others.front();
  if (holder.id == instance_.id && instance_.has_stand_in) return holder;
  update([&](Ec2Record& machine) {
    machine.instance.id = holder.id;
    machine.instance.type = holder.type;
    machine.instance.volume = volume;
    machine.instance.has_stand_in = true;
  });
  return holder;
}

void Ec2Machine::take_note(const aws::Instance& seen) {
  const bool shows_volume = !seen.volume.empty() && instance_.volume.empty();
  const Instant started_at = std::min(seen.started_at.value_or(now()) - client().clock_offset(), now());
  // It may have started and powered off again between two looks.
  const bool ran_unseen = seen.started_at && machine_.bill.lacks_start_at(started_at);
  const std::string host_key = seen.tags.empty() ? instance_.host_key : host_key_in(seen.tags);
  const std::string note = seen.tags.empty() ? instance_.note : value_in(seen.tags, kNoteTag);
  const bool is_news = seen.state != instance_.state || seen.address != instance_.address || shows_volume ||
                       ran_unseen || host_key != instance_.host_key || note != instance_.note;
  if (!is_news && is_saved_) return;
  const bool is_on = is_one_of(seen.state, {"pending", "running"});
  const bool is_new_start = ran_unseen || (is_on && !machine_.bill.is_open(kCompute));
  const auto price = is_new_start ? price_as(seen.type) : std::nullopt;
  const auto changed_at =
      seen.changed_at ? std::optional(std::min(*seen.changed_at - client().clock_offset(), now())) : std::nullopt;

  update([&](Ec2Record& machine) {
    if (is_new_start) {
      machine.bill.open(kCompute, price, started_at);
      machine.bill.open(kAddress, plan_.address_hourly(), started_at);
    }
    machine.bill.leave_out_start_up(last_seen_pending_);
    if (!is_on) machine.bill.find_off(changed_at, seen.is_ended());
    // What AWS has said of its end still holds once it has forgotten the instance.
    if (!seen.reason_code.empty() || !is_one_of(instance_.state, {"shutting-down", "terminated"}))
      machine.instance.end_reason = seen.reason_code;
    machine.instance.state = seen.state;
    machine.instance.address = seen.address;
    machine.instance.host_key = host_key;
    machine.instance.note = note;
    if (!seen.type.empty()) machine.instance.type = seen.type;
    if (!seen.volume.empty()) machine.instance.volume = volume_of(seen);
  });
}

void Ec2Machine::record_end_of_compute(const std::string& state) {
  update([&](Ec2Record& machine) {
    machine.bill.close(kCompute, now());
    machine.bill.close(kAddress, now());
    if (state != "stopping") machine.bill.close(kDisk, now());
    machine.instance.state = state;
  });
}

Presence Ec2Machine::observe() {
  const auto instance = instance_.id.empty() ? std::nullopt : look();
  if (instance && instance->is_ended()) return Presence::kGone;
  // Its launcher has kept it for a later run, whose results must not go with this one.
  const std::string tagged_run = instance ? value_in(instance->tags, kRunTag) : "";
  if (const RunRecord run = current_run();
      run.sharing.standing == Standing::kVisitor && !is_one_of(tagged_run, {"", run.visible_id()}))
    return Presence::kGone;
  return instance && is_one_of(instance->state, {"stopping", "stopped"}) ? Presence::kParked : Presence::kUp;
}

void Ec2Machine::wait_until_running() {
  const Instant began = now();
  for (;; pause(now() < began + 20s ? 300ms : 1s, context_.cancel_check)) {
    const auto instance = look();
    if (instance && instance->state == "running" && (!instance->address.empty() || !plan_.tunnel.empty())) return;
    // Just after a start, AWS may still show the old state.
    const bool failed = instance && (instance->is_ended() || (instance->state == "stopped" && now() > began + 15s));
    if (failed || now() > began + 15min) {
      throw Error(fmt::format("instance {} did not start: it is {}. {}", instance_.id, instance_.state,
                              instance ? printable(instance->state_reason) : ""),
                  contains_any(instance_.end_reason, {"Client.InternalError", "Client.InvalidKMSKey"})
                      ? "That is what AWS says if you may not use the KMS key of the disk, or it is disabled. "
                        "`rrun iam-policy` has the permissions, and the key's own policy must allow them too."
                      : "Try again; if AWS names a reason, fix that first.");
    }
  }
}

void Ec2Machine::amend_bill(const std::function<void(Bill&)>& change) {
  update([&](Ec2Record& machine) { change(machine.bill); });
}

void Ec2Machine::park_on_power_off(bool parks) {
  if (!parks) {
    if (!plan_.spot) aws::terminate_on_power_off(client(), instance_.id);
    return;
  }
  // The tags of a kept instance must name the run whose results it holds, for a computer that has no ledger.

  aws::Client& ec2 = client();
  const aws::Tags wanted = tags();
  auto tagging = std::async(std::launch::async, [&] {
    if (!machine_.keep.first_id.empty()) aws::change_tags(ec2, instance_.id, wanted);
  });
  if (!plan_.spot) aws::stop_on_power_off(ec2, instance_.id);
  tagging.get();
}

// AWS gives no reason once it has forgotten an instance, and a spot instance has then most likely been reclaimed.
bool Ec2Machine::was_taken_away() {
  return instance_.end_reason.starts_with("Server.") || (instance_.end_reason.empty() && plan_.spot);
}

bool Ec2Machine::is_forgotten() { return instance_.state == "terminated" && instance_.end_reason.empty(); }

// Once AWS has forgotten the instance and its tags, the security group is the last witness: whoever collects a run
// leaves the note there too, and then deletes it.
Absence Ec2Machine::explain_absence() {
  std::string note = instance_.note;
  if (note.empty() && is_forgotten()) {
    const auto groups = plan_.owns_group && !instance_.group.empty()
                            ? aws::find_groups(client(), {{"group-id", {instance_.group}}})
                            : std::vector<aws::SecurityGroup>();
    const Problem unknown{fmt::format("instance {} is gone, and AWS no longer tells why", instance_.id),
                          "If you have fetched the run on another computer, its results are there."};
    if (groups.empty()) return {Outcome::kUnknown, unknown};
    note = value_in(groups.front().tags, kNoteTag);
  }
  if (!note.empty()) return {Outcome::kElsewhere, {printable(note), "Its results are there."}};
  if (!plan_.spot || instance_.end_reason != "Client.InstanceInitiatedShutdown") return {};
  return {Outcome::kLost,
          {fmt::format("spot instance {} cannot park, and ended itself when --hold had passed with this computer away",
                       instance_.id),
           fmt::format("What was mirrored is kept. Next time add {}--store auto.",
                       current_run().controller.id.empty() ? "--controller ec2 or " : "")}};
}

void Ec2Machine::leave_note(const std::string& text) {
  Words ids = {instance_.id};
  if (instance_.has_stand_in) ids = each_of(instances_sharing(client(), instance_.volume), &aws::Instance::id);
  for (const std::string& id : ids + (plan_.owns_group ? Words{instance_.group} : Words()))
    aws::change_tags(client(), id, {{kNoteTag, text.substr(0, 256)}});
}

}  // namespace rrun::ec2
