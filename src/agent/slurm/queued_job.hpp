#pragma once

#include "agent/keep/job_view.hpp"
#include "agent/slurm/records.hpp"
#include "agent/slurm/scheduler.hpp"
#include "base/process.hpp"

// The login node's side of a job that has been submitted. It reads what the node writes, and asks Slurm only while no
// node does.

namespace rrun::agent::slurm {

class QueuedJob : public JobView {
 public:
  explicit QueuedJob(const RunFolder& folder) : JobView(folder), folder_(folder) {}

  void take_over() override;
  wire::Report report() override;
  [[nodiscard]] Instant looked_at() const override { return looked_at_; }
  RunState state() override;
  bool is_command_running() override;
  void stop() override;
  void kill() override;

 private:
  void look();
  std::optional<wire::JobStatus> look_in_queue(const Ticket& ticket, wire::QueueStatus& queue);
  std::optional<wire::JobStatus> end_of_cancelled(const Ticket& ticket);
  std::optional<wire::JobStatus> end_outside_queue(const Ticket& ticket, std::optional<std::string> state,
                                                   Instant asked_at);
  void refresh_attributes() const;

  JobFolder folder_;
  RunState state_;
  Progress progress_;
  wire::Report report_;
  Instant looked_at_;
  Instant next_look_at_;
  Instant last_news_at_ = now();
  Instant gone_since_ = kNever;
  bool is_supervisors_ = false;  // and so the one that writes the run's state
  bool has_cancelled_ = false;
};

wire::Glanced glance(const RunFolder& series, const wire::Glance& request);

// Of Slurm's nodes, and of the devices that an earlier job has met on one.
wire::Host survey_cluster(const RunFolder& folder, const wire::Survey& request);
void remember_devices(const RunFolder& folder, const std::string& kind_of_node, const Inventory& inventory);

// A step of the job that answers as `serve` does. Fails unless the job is running.
Command command_to_serve_on_node(const RunFolder& folder);

}  // namespace rrun::agent::slurm
