#pragma once

#include <optional>
#include <string>

#include "target/ec2/api/instances.hpp"
#include "target/ec2/instance/user_data.hpp"
#include "target/ec2/plan/records.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "target/machine.hpp"

namespace rrun::ec2 {

// One EC2 instance with its security group. Its methods are defined by topic, in the files beside this one.
class Ec2Machine : public Machine {
 public:
  Ec2Machine(MachineContext context, Ec2Record machine);

  [[nodiscard]] std::unique_ptr<Transport> transport(Patience patience) const override;
  [[nodiscard]] std::string advice_if_silent() const override;
  void check_identity() override;
  std::string acquire() override;
  void start_over() override;
  bool was_taken_away() override;
  bool is_forgotten() override;
  Presence observe() override;
  void admit_this_computer() override;
  Absence explain_absence() override;
  void leave_note(const std::string& text) override;
  void amend_bill(const std::function<void(Bill&)>& change) override;
  void park_on_power_off(bool parks) override;
  bool has_cheaper_form() override;
  void park() override;
  void economise() override;
  void wake(Purpose purpose) override;
  void grow_disk(int gib) override;
  void release() override;
  void clean_up() override;

 private:
  // Of one attempt's search for an instance, or of one start.
  struct QuotaWait {
    std::optional<Instant> since;
    bool has_last_try = true;
  };

  [[nodiscard]] RunRecord current_run() const { return context_.ledger.run(context_.run_id); }
  [[nodiscard]] aws::Tags tags() const;
  // Every call goes through here, so none is made under another account.
  aws::Client& client();
  void update(const std::function<void(Ec2Record&)>& change);
  [[nodiscard]] fs::path key_folder() const;

  [[nodiscard]] bool has_foreign_keys() const;
  InstanceKeys keys_for_restart();
  void open_firewall();
  void add_own_key();

  std::optional<aws::Instance> look();
  aws::Instance confirm_missing();
  aws::Instance follow_volume(const aws::Instance& seen);
  void take_note(const aws::Instance& seen);
  void record_end_of_compute(const std::string& state);
  [[nodiscard]] bool may_be_hidden() const;
  void wait_until_running();

  void ensure_group();
  void launch_somewhere();
  bool launch_in_this_zone();
  bool has_come_up();
  void note_refusal(const aws::Failure& failure);
  [[nodiscard]] bool is_repeating_search() const { return instance_.is_waiting || quota_wait_.since; }
  void move_on();
  bool wait_for_own_quota(const std::vector<Refusal>& refusals);
  void wait_for_capacity();
  void switch_to(std::size_t alternative);
  void forget_instance();
  [[nodiscard]] std::string client_token() const;
  void limit_spot_price(const Job& job);
  void send_launch();
  void record_launch(const Words& batch);

  void prepare_cluster();
  bool take_instance_from_lead();
  void adopt_shared_resources();
  bool is_needed_by_other_nodes();

  [[nodiscard]] bool needs_stand_in(const aws::Instance& instance) const;
  [[nodiscard]] std::optional<std::string> cheaper_type(const aws::Instance& instance) const;
  [[nodiscard]] std::optional<double> price_as(const std::string& type);
  bool is_in_active_block(const aws::Instance& present);
  aws::Instance get_stand_in(const aws::Instance& own, const std::string& type);
  aws::Instance instance_to_start(const aws::Instance& present, const std::string& type, Purpose purpose);
  void start_within_quota();
  void start_as(const std::string& type, const aws::Instance& present, Purpose purpose);

  void change_throughput(int mibps);
  void note_volume_change(const std::function<void(InstancePlan&)>& change);

  void settle_unclear_launch();
  bool may_have_stand_in();
  void terminate();
  void delete_groups();
  void delete_once_unused(const std::string& what, const std::function<aws::Deletion()>& try_deleting);

  MachineContext context_;
  Ec2Record machine_;
  const InstancePlan& plan_ = machine_.plan;
  const InstanceState& instance_ = machine_.instance;
  std::optional<aws::Client> client_;
  bool identity_checked_ = false;
  bool is_saved_ = true;
  QuotaWait quota_wait_;
  Instant last_seen_pending_;
};

}  // namespace rrun::ec2
