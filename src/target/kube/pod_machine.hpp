#pragma once

#include <future>

#include "target/kube/manifests.hpp"
#include "target/kube/sighting.hpp"

namespace rrun::kube {

Nameplate nameplate_for(const RunRecord& run, const MachineRecord& machine);
std::string name_of_launch(const MachineRecord& machine, int launches);
// Until rrun renews it, as it does while it waits.
Seconds first_deadline(const Job& job);

// A pod is to its claim as an instance is to its disk: the machine is parked while only the claim is there.
class PodMachine : public Machine {
 public:
  PodMachine(MachineContext context, MachineRecord machine);

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience patience) const override;
  [[nodiscard]] std::string advice_if_silent() const override;
  void clean_up() override { release(); }

  std::string acquire() override;
  void start_over() override;
  void release() override;
  Presence observe() override;
  bool was_taken_away() override { return own_.stop.was_taken; }
  void check_identity() override;
  Absence explain_absence() override;
  Absence explain_stop() override;
  void amend_bill(const std::function<void(Bill&)>& change) override;
  void renew_deadline() override;

  void park_on_power_off(bool parks) override;
  void park() override;
  void wake(Purpose purpose) override;
  void grow_disk(int gib) override;

 private:
  [[nodiscard]] RunRecord current_run() const { return context_.ledger.run(context_.run_id); }
  [[nodiscard]] Nameplate nameplate() const;
  [[nodiscard]] std::string selector() const { return fmt::format("{}={}", kLaunchLabel, own_.name); }
  [[nodiscard]] Json deadline_at(Instant moment) const;
  void save();
  Sighting look();
  void take_running(const Json& pod);
  bool delete_own_objects(const Words& kinds);

  // In pod_start.cpp.
  struct Waiting;
  void create_job(const Json& manifest);
  void wait_until_running();
  void weigh(const Sighting& seen, Waiting& waiting);
  void note_queue(const std::string& why);

  MachineContext context_;
  MachineRecord machine_;
  PodRecord own_;
  Kubectl kubectl_;
  bool is_identity_known_ = false;
  bool is_just_seen_ = false;
  std::future<bool> renewal_;
};

}  // namespace rrun::kube
