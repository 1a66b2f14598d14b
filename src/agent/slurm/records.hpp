#pragma once

#include <optional>
#include <string>

#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"
#include "wire/nodes.hpp"

// What a run's folder on the shared disk holds besides the usual. Each file has one writer, so none needs a lock. See
// docs/internals/slurm.md.

namespace rrun::agent::slurm {

// How often either side says that it is there.
inline constexpr Seconds kHeartbeat = 5s;
inline constexpr Seconds kLongestSilence = 30s;

// By the login node, before sbatch is called.
struct Ticket {
  int attempt = 0;           // of a dev machine; 0: there is no ticket
  std::string name;          // of the job, by which it is found if sbatch's answer is lost
  std::optional<int> index;  // in its array
  std::string number;        // of the job or the array, once that is known
  Instant written_at;

  // As squeue and scancel spell it. Empty if it is not known.
  [[nodiscard]] std::string job_id() const {
    return index && !number.empty() ? number + "_" + std::to_string(*index) : number;
  }
};

// By the node, from the start of the first try on.
struct Progress {
  enum class Step {  // stored by number
    kQueued,
    kPreparing,
    kMeeting,
    kRunning,
    kOver,     // on this node; the others decide whether that is the end
    kStopped,  // from outside, or to go on in another try
    kEnded,
  };

  Step step = Step::kQueued;
  std::string job_id;
  std::string own_number;  // which differs from that in an array
  int restart = 0;         // Slurm's count, which tells this try from others
  int tries = 0;
  int setbacks = 0;
  bool is_out_of_time = false;  // the try has stopped at its own time limit
  bool goes_on = false;         // it has stopped, and is known to be queued again
  std::string why_again;
  std::string stopped_as;  // one of Slurm's states, if the node has found out
  std::string node;
  std::string local_home;
  wire::NodePlace place;
  Instant written_at;
  wire::JobStatus job;  // from the start of the first try
  Seconds ran{0};
  Seconds setup_took{0};
  bool has_begun = false;  // the command, in any try
  bool is_set_up = false;  // in this one
  bool has_notified = false;
  std::string disk_problem;
  std::uint64_t stdout_size = 0;
  std::uint64_t stderr_size = 0;
  std::uint64_t marks_size = 0;
  std::uint64_t samples_size = 0;
  std::uint64_t metrics_size = 0;

  [[nodiscard]] bool is_at_work() const { return step > Step::kQueued && step < Step::kStopped; }
  [[nodiscard]] bool is_heard() const { return is_at_work() && now() < written_at + kLongestSilence; }
};

// For the node, whose agent is the very one that wrote it.
struct Order {
  wire::Start start;  // only what differs from the sealed one
  wire::Submit submit;
  std::string template_folder;  // to copy the job's from; empty if that has been done
  std::string first_tree;       // in which the environment was installed
  std::string apptainer;
  std::string pad;  // that opens the sealed `Start`
};

class JobFolder : public RunFolder {
 public:
  explicit JobFolder(const RunFolder& folder) : RunFolder(folder) {}

  [[nodiscard]] JobFolder neighbour(const std::string& id) const { return JobFolder({root.parent_path() / id}); }

  [[nodiscard]] fs::path ticket_file() const { return root / "ticket"; }
  [[nodiscard]] fs::path progress_file() const { return root / "progress"; }
  [[nodiscard]] fs::path order_file() const { return root / "order-for-node"; }
  [[nodiscard]] fs::path owner_file() const { return root / "owner"; }  // the one try that may write
  [[nodiscard]] fs::path claim(int attempt) const { return root / ("taken-" + std::to_string(attempt)); }
  [[nodiscard]] fs::path companions() const { return root / "submitted-with"; }
  [[nodiscard]] fs::path slurm_log() const { return root / "slurm.log"; }
  [[nodiscard]] fs::path furnished() const { return root / "furnished"; }
  [[nodiscard]] fs::path borrowed() const { return root / "borrowed"; }

  // In the folder of a series.
  [[nodiscard]] fs::path last_job_number() const { return root / "last-job"; }
  [[nodiscard]] fs::path job_number_of(const std::string& id) const { return root / ("job-of-" + id); }
  [[nodiscard]] fs::path results_of(const std::string& id) const { return root / ("results-of-" + id); }
  [[nodiscard]] fs::path endings() const { return root / "ended"; }
  [[nodiscard]] fs::path showings(const std::string& heat) const { return root / ("showings-" + heat); }

  // A missing file gives the default.
  [[nodiscard]] Ticket ticket() const;
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] Order order() const;
  void save(const Ticket& ticket) const;
  void save(const Progress& progress) const;
  void save(const Order& order) const;
};

// The `Start` with the secrets never lies on the shared disk. Slurm holds it, in the batch script, sealed with a
// one-time pad that the run's folder holds until the job is over.
struct Sealed {
  std::string text;
  std::string pad;
};
Sealed seal(const wire::Start& start);
wire::Start unseal(const Sealed& sealed);

// `start` without all that may be secret, which it has to share with `sealed`; and the way back.
wire::Start apart_from(const wire::Start& sealed, wire::Start start);
wire::Start together_with(const wire::Start& sealed, wire::Start start);

}  // namespace rrun::agent::slurm
