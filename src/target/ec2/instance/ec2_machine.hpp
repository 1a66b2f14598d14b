#pragma once

#include <optional>
#include <string>

#include "target/ec2/api/instances.hpp"
#include "target/machine.hpp"

namespace rrun {

// One EC2 instance with its security group. Defined by topic: ec2_provider.cpp (looking), ec2_launch.cpp,
// ec2_failover.cpp, ec2_nodes.cpp, ec2_parking.cpp and ec2_release.cpp.
class Ec2Provider : public Provider {
 public:
  Ec2Provider(ProviderContext context, MachineRecord machine);

  [[nodiscard]] Transport transport(int attempt) const override;
  [[nodiscard]] bool is_rented() const override { return true; }
  void check_identity() override;
  void acquire() override;
  void start_over() override;
  bool was_taken_away() override;
  bool is_forgotten() override;
  Presence observe() override;
  void mend_access() override;
  void amend_bill(const std::function<void(Bill&)>& change) override;
  void protect_results() override;
  void drop_protection() override;
  bool has_cheaper_form() override;
  void park() override;
  void wake(Purpose purpose) override;
  void grow_disk(int gib) override;
  void release() override;
  void clean_up() override;

 private:
  // Every call goes through here, so none is made under another account.
  aws::Client& client();
  void update(const std::function<void(MachineRecord&)>& change);
  [[nodiscard]] fs::path key_folder() const;

  std::optional<aws::Instance> look();
  aws::Instance look_harder();
  void take_note(const aws::Instance& seen);
  void record_end_of_compute(const std::string& state);
  [[nodiscard]] bool may_be_hidden() const;
  void wait_until_running();

  void ensure_group();
  void launch_somewhere();
  bool launch_in_this_zone();
  bool has_come_up();
  void note_refusal(const aws::Failure& failure);
  void move_on();
  void wait_for_capacity();
  void switch_to(std::size_t alternative);
  void forget_instance();
  [[nodiscard]] std::string client_token() const;
  void send_launch();
  void record_launch(const Words& batch);

  void prepare_cluster();
  bool take_instance_from_lead();
  void adopt_shared_resources();
  bool is_needed_by_other_nodes();

  std::optional<std::string> cheaper_type(const aws::Instance& instance);
  Seconds time_allowed(const std::string& type, std::optional<double> price, Purpose purpose);
  void start_as(const std::string& type, const aws::Instance& instance, Purpose purpose);

  void settle_unclear_launch();
  void terminate();
  void delete_groups();
  void delete_once_unused(const std::string& what, const std::function<aws::Deletion()>& try_deleting);

  ProviderContext context_;
  MachineRecord machine_;
  const InstancePlan& plan_ = machine_.plan;
  const InstanceState& instance_ = machine_.instance;
  std::optional<aws::Client> client_;
  bool identity_checked_ = false;
  Instant last_seen_pending_;
};

}  // namespace rrun
