#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"

// Slurm through its own commands.

namespace rrun::agent::slurm {

// From our PATH, or else from that of a login, where sites load their modules. Empty if there is none.
fs::path find_site_program(const std::string& name);

// With the variables that such a program needs, less those of any job that we are in.
Command slurm_command(Words words);

// The commands of a user's agents on this host share one turn in this time, and their answers.
inline constexpr Seconds kQueryInterval = 10s;

enum class Urgency {
  kRoutine,
  kRare,    // goes before those
  kAtOnce,  // for a user's own command; the next turn comes so much later
};

struct Answer {
  Instant asked_at;
  Finished said;
};

// The newest answer, which is asked for anew if it is older than `wanted_from` and it is anybody's turn.
std::optional<Answer> ask(const Words& query, Instant wanted_from, Urgency urgency);

struct QueueRow {
  std::string id;
  std::string name;
  std::string state;
  std::string reason;
  std::optional<Instant> expected_at;
};

// The user's jobs, with those that have ended in the last minutes.
struct Queue {
  Instant asked_at;
  std::vector<QueueRow> rows;
};

// Nothing until there is an answer from `wanted_from` or later.
std::optional<Queue> ask_for_queue(Instant wanted_from);
std::vector<QueueRow> parse_queue(std::string_view listing);

// How the job has ended, by sacct: empty where that is off. Nothing until it is our turn.
std::optional<std::string> ask_for_final_state(const std::string& number, const std::string& job_id,
                                               Instant wanted_from);

// These are for a node whose job is being stopped.
std::optional<Instant> end_time_of(const std::string& job_id);
bool allow_requeue(const std::string& job_id);
bool is_in_grace_time(const std::string& job_id);
bool requeue(const std::string& job_id);

// True if they are gone, or going.
bool cancel_jobs(const Words& selection);

}  // namespace rrun::agent::slurm
