#include "agent/slurm/scheduler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "agent/os/login.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"

namespace rrun::agent::slurm {
namespace {

constexpr Seconds kSlurmsPatience = 2min;

const Variables& variables_of_login() {
  static const Variables kVariables = log_in(current_environment(), true, {}).value_or(Login()).variables;
  return kVariables;
}

struct StoredAnswer {
  Instant asked_at;
  int status = 0;
  std::string output;
  std::string errors;
};

struct Answers {
  Instant next_turn_at;
  std::map<std::string, StoredAnswer> by_query;
};

void name_keys(StoredAnswer& it, Keys& key) {
  key("asked_at", it.asked_at);
  key("status", it.status);
  key("output", it.output);
  key("errors", it.errors);
}

void name_keys(Answers& it, Keys& key) {
  key("next_turn_at", it.next_turn_at);
  key("by_query", it.by_query);
}

// On this host's own disk, where locks work and reading costs the site nothing. Empty if another user has the name.
Fd open_answers() {
  Fd file = try_open_file(fmt::format("/tmp/rrun-slurm-{}", ::geteuid()), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  const bool is_ours = ::fstat(file.get(), &status) == 0 && status.st_uid == ::geteuid() && status.st_nlink == 1;
  return is_ours && ::flock(file.get(), LOCK_EX) == 0 ? std::move(file) : Fd();
}

// Without that file, or room in it, each process still keeps to the pace by itself.
void change_answers(const std::function<bool(Answers&)>& change) {
  static Answers answers;
  const Fd file = open_answers();
  try {
    auto shared = from_cbor<Answers>(file ? read_at(file.get(), 0, size_of(file.get())) : "");
    if (shared.next_turn_at >= answers.next_turn_at) answers = std::move(shared);
  } catch (const Error&) {
    // It is new, or was cut short.
  }
  if (!change(answers) || !file) return;
  const std::string bytes = to_cbor(answers);
  if (::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes))
    std::ignore = ::ftruncate(file.get(), std::ssize(bytes));
}

}  // namespace

fs::path find_site_program(const std::string& name) {
  const fs::path found = find_program(name, current_environment());
  return found.empty() ? find_program(name, variables_of_login()) : found;
}

Command slurm_command(Words words) {
  Variables variables = current_environment();
  if (!is_installed(words.front())) adopt_login(variables, variables_of_login(), {});
  const fs::path program = find_site_program(words.front());
  if (program.empty()) {
    throw Error(fmt::format("{} has no {}", host_name(), words.front()),
                "Name a login node of the cluster. If Slurm is a module there, load it in ~/.bashrc.");
  }
  words.front() = program;
  std::erase_if(variables, [](const auto& variable) {
    const std::string& name = variable.first;
    const bool is_setting = name.starts_with("SLURM_CONF") || is_one_of(name, {"SLURM_JWT", "SLURM_ACCOUNT"});
    return name.starts_with("SQUEUE_") || name.starts_with("SINFO_") || name.starts_with("SACCT_") ||
           name.starts_with("SCANCEL_") || name.starts_with("SBATCH_GRES") || name.starts_with("SBATCH_GPUS") ||
           name.starts_with("RRUN_") || (name.starts_with("SLURM_") && !is_setting);
  });
  return {std::move(words), "/", std::move(variables)};
}

std::optional<Answer> ask(const Words& query, Instant wanted_from, Urgency urgency) {
  const std::string key = join(query, " ");
  std::optional<Answer> answer;
  bool is_our_turn = false;
  const Instant asked_at = now();
  change_answers([&](Answers& answers) {
    if (const auto found = answers.by_query.find(key); found != answers.by_query.end())
      answer = {found->second.asked_at, {found->second.status, found->second.output, found->second.errors}};
    const Instant turn_at = std::min(answers.next_turn_at, asked_at + 6 * kQueryInterval);  // the clock may be set back
    const Seconds courtesy = urgency == Urgency::kRoutine ? 1s : 0s;
    is_our_turn = (!answer || answer->asked_at < wanted_from || answer->asked_at > now()) &&
                  (urgency == Urgency::kAtOnce || asked_at >= turn_at + courtesy);
    const bool changes = is_our_turn || turn_at != answers.next_turn_at;
    answers.next_turn_at = is_our_turn ? std::max(turn_at, asked_at) + kQueryInterval : turn_at;
    return changes;
  });
  if (!is_our_turn) return answer;

  Command command = slurm_command(query);
  (*command.environment)["SLURM_TIME_FORMAT"] = "%s";
  const Finished said = run_to_end(command, kSlurmsPatience);
  change_answers([&](Answers& answers) {
    std::erase_if(answers.by_query, [&](const auto& each) { return each.second.asked_at < asked_at - 10min; });
    answers.by_query[key] = {asked_at, said.status, said.output, said.errors};
    return true;
  });
  return Answer{asked_at, said};
}

std::vector<QueueRow> parse_queue(std::string_view listing) {
  std::vector<QueueRow> rows;
  for (const std::string& line : split(listing, '\n')) {
    const Words fields = split(line, '|');
    if (fields.size() < 5) continue;
    QueueRow& row = rows.emplace_back(QueueRow{fields[0], fields[4], fields[1], fields[3] == "None" ? "" : fields[3]});
    if (const auto seconds = parse_number(fields[2])) row.expected_at = Instant(Seconds(*seconds));
  }
  return rows;
}

std::optional<Queue> ask_for_queue(Instant wanted_from) {
  if (now() < wanted_from) return std::nullopt;
  const auto answer =
      ask({"squeue", "--me", "--all", "--noheader", "--array", "--states=all", "--format=%i|%T|%S|%r|%j"},
          std::max(wanted_from, now() - kQueryInterval), Urgency::kRoutine);
  if (!answer || !answer->said.ok() || answer->asked_at < wanted_from) return std::nullopt;
  return Queue{answer->asked_at, parse_queue(answer->said.output)};
}

std::optional<std::string> ask_for_final_state(const std::string& number, const std::string& job_id,
                                               Instant wanted_from) {
  const auto answer =
      ask({"sacct", "--noheader", "--parsable2", "--allocations", "--format=JobID,State", "--jobs=" + number},
          wanted_from, Urgency::kRare);
  if (!answer || answer->asked_at < wanted_from) return std::nullopt;
  for (const std::string& line : split(answer->said.output, '\n')) {
    // Those of an array that never started share a row.
    if (line.starts_with(job_id + "|") || line.starts_with(number + "_[")) return line.substr(line.find('|') + 1);
  }
  return "";
}

std::optional<Instant> end_time_of(const std::string& job_id) {
  Command command = slurm_command({"squeue", "--noheader", "--format=%e", "--jobs=" + job_id});
  (*command.environment)["SLURM_TIME_FORMAT"] = "%s";
  const std::string said = last_lines(run_to_end(command, 5s).output, 1);
  if (said == "NONE") return kNever;
  const std::optional<double> seconds = parse_number(said);
  return seconds ? std::optional(Instant(Seconds(*seconds))) : std::nullopt;
}

bool allow_requeue(const std::string& job_id) {
  return run_to_end(slurm_command({"scontrol", "update", "JobId=" + job_id, "Requeue=1"}), 30s).ok();
}

bool is_in_grace_time(const std::string& job_id) {
  const Finished shown = run_to_end(slurm_command({"scontrol", "show", "job", job_id}), 10s);
  return contains(shown.output, "PreemptTime=") && !contains(shown.output, "PreemptTime=None");
}

bool requeue(const std::string& job_id) {
  Finished said;
  for (int tries = 0; tries < 3 && (tries == 0 || contains_any(said.errors, {"timed out", "Unable to contact"}));
       ++tries)
    said = run_to_end(slurm_command({"scontrol", "requeue", job_id}), 30s);
  return said.ok();
}

bool cancel_jobs(const Words& selection) {
  const Finished said = run_to_end(slurm_command(Words{"scancel", "--quiet"} + selection), kSlurmsPatience);
  return said.ok() || contains(said.errors, "Invalid job id");
}

}  // namespace rrun::agent::slurm
