#pragma once

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// How a connection learns of a run's job, and stops it. The defaults are for a keeper on this host.
class JobView {
 public:
  explicit JobView(RunFolder folder) : folder_(std::move(folder)) {}
  JobView(const JobView&) = delete;
  JobView& operator=(const JobView&) = delete;
  virtual ~JobView() = default;

  // For a supervisor's connection. Returns once no earlier one is about to start the job, so that "not started" is
  // certain.
  virtual void take_over();

  // A job that has ended comes with the sizes of all its output.
  virtual wire::Report report();

  // When the disk was last read for that.
  [[nodiscard]] virtual Instant looked_at() const { return now(); }

  // For a listing of the job's files.
  virtual RunState state() { return RunStateFile(folder_).read(); }
  virtual bool is_command_running();

  virtual void stop();

  // At once, as its folder is about to go.
  virtual void kill();

 protected:
  [[nodiscard]] const RunFolder& folder() const { return folder_; }

 private:
  RunFolder folder_;
};

}  // namespace rrun::agent
