#include "promises.hpp"

#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun::sim {
namespace {

using enum Fault::Kind;
using wire::Ending;

constexpr Seconds kLongestUnused = 15min + 1s;  // --boot-timeout, which is the longest of all waits here
constexpr double kRoundingUsd = 0.02;

template <class... Values>
void require(bool holds, fmt::format_string<Values...> otherwise, Values&&... values) {
  if (!holds) throw Broken{fmt::format(otherwise, std::forward<Values>(values)...)};
}

std::string text_of(const fs::path& file) { return try_read_file(file, kMiB).value_or(""); }

}  // namespace

Promises::Promises(World& world, const Story& story) : world_(world), story_(story) {
  world.before_new_instance = [this] { remember_results(); };
}

std::vector<Promises::Known> Promises::all_runs(Computer& computer) {
  Ledger& ledger = *computer.ledger;
  std::vector<Known> runs;
  for (const RunRecord& lead : ledger.runs()) {
    for (const RunRecord& node : lead.job.nodes > 1 ? ledger.nodes(lead.id) : std::vector{lead})
      runs.push_back({node, &ledger});
  }
  return runs;
}

bool Promises::has_lost_a_controller() const {
  return std::ranges::any_of(
      world_.instances, [](const Instance& each) { return each.tags.kind == RunKind::kController && each.was_taken; });
}

// While a controller sees the work to its end, nothing that happens to a laptop may matter.
const std::multiset<Fault::Kind>& Promises::faults_that_count() const {
  const bool has_done_all = std::ranges::any_of(world_.computers, [](Computer& computer) {
    return computer.job != nullptr && !computer.ledger->runs().empty() &&
           computer.ledger->runs().front().is_end_notified;
  });
  return has_done_all ? world_.struck_the_work : world_.struck;
}

Promises::Attempts Promises::attempts_of(const RunRecord& run) const {
  Attempts attempts;
  for (const Instance& instance : world_.instances) {
    for (const auto& remote : instance.all_runs) {
      if (remote->id == run.id && !remote->started_attempts.empty()) attempts.push_back({&instance, remote.get()});
    }
  }
  return attempts;
}

bool Promises::has_only(std::initializer_list<Fault::Kind> kinds) const {
  return std::ranges::all_of(faults_that_count(),
                             [&](Fault::Kind kind) { return std::ranges::count(kinds, kind) > 0; });
}

void Promises::remember_results() {
  std::error_code none_yet;
  for (const auto& item : fs::recursive_directory_iterator(world_.folder / "results", none_yet)) {
    if (item.is_regular_file() && !contains(item.path().native(), "/.rrun-")) arrived_.insert(item.path());
  }
}

void Promises::check_while_away() {
  for (const Instance& instance : world_.instances) {
    const bool bills = instance.id != World::kHost && instance.state == Instance::State::kOn;
    require(!bills || world_.scheduler.time() <= instance.last_used_at + kLongestUnused,
            "nothing bills unseen: {} is on, and nobody uses it", instance.id);
  }
  remember_results();
}

void Promises::check_machines() {
  for (const Instance& instance : world_.instances) {
    if (instance.id == World::kHost) {
      require(instance.folders.empty(), "nothing is left: the host still has a run's folder");
      require(std::ranges::none_of(instance.all_runs, [](const auto& run) { return run->is_waiting(); }),
              "nothing is left: a job is still in the queue");
      continue;
    }
    require(instance.state == Instance::State::kEnded, "nothing bills unseen: {} is left over", instance.id);
    require(instance.longest_unused <= kLongestUnused, "nothing bills unseen: {} was on and unused for {:.0f} s",
            instance.id, instance.longest_unused.count());
  }
}

void Promises::check_bill(const std::vector<Known>& runs) {
  double within_cap = 0;
  double real = 0;
  for (const Instance& instance : world_.instances) {
    within_cap += instance.usd;
    real += instance.usd + instance.usd_outside_cap;
  }
  double shown = 0;
  double uncounted = 0;
  bool is_upper_bound = false;
  for (const Known& run : runs) {
    const Bill bill = run.ledger->machine(run.machine_id).bill;
    shown += bill.total(now()).value();
    uncounted += bill.most_uncounted();
    is_upper_bound = is_upper_bound || bill.is_upper_bound();
  }
  // What a cloud has forgotten cannot count against the cap, and rrun says how much that may be.
  const double unknowable = uncounted > 0 ? std::max(real - shown, 0.0) : 0;
  require(within_cap <= worst_bill_ + unknowable + 1e-6, "nothing over the cap: ${:.3f} of at most ${:.3f}", within_cap,
          worst_bill_);
  // Neither what another computer has started is known here, nor all that a lost controller had.
  if (world_.has_struck(kVisit) || story_.returns_elsewhere || has_lost_a_controller()) return;
  require(shown + uncounted >= real - kRoundingUsd && (is_upper_bound || shown <= real + kRoundingUsd),
          "no false state: the bill shows ${:.3f} for ${:.3f}", shown, real);
}

// Empty if it has all.
std::string Promises::first_lack(const Known& run, const RemoteRun& remote, bool is_only_attempt) {
  for (const auto& [path, bytes] : remote.results) {
    if (text_of(fs::path(run.job.results) / path) != bytes) return path;
  }
  const std::string log = text_of(run.ledger->home().run(run.id).stdout_log());
  return (is_only_attempt ? log == remote.output : contains(log, remote.output)) ? "" : "the output";
}

// `views` are those of all computers that know the run.
void Promises::check_results(const std::vector<Known>& views, const Attempts& attempts) const {
  for (const auto& [instance, remote] : attempts) {
    const auto lacks = [&, remote = remote](const Known& run) {
      return first_lack(run, *remote, attempts.size() == 1);
    };
    int collectors = 0;
    for (const Known& run : views) {
      const bool is_said_to_be_here = remote == attempts.back().remote && run.attempt.number == remote->state.attempt &&
                                      !run.life.results_lost &&
                                      !contains(run.life.error.cure, "copied before the machine");
      require(!is_said_to_be_here || lacks(run).empty(), "no result lost: {} of run {} is not where it is said to be",
              lacks(run), run.id);
      collectors += is_said_to_be_here && story_.controller.empty() ? 1 : 0;
    }
    // One that falls silent before it has ended the machine loses its turn.
    require(collectors < 2 || !has_only({kVisit, kExtend, kGc, kCancel, kLostReply}),
            "two computers have collected run {}", remote->id);

    // A notice gives time enough to save all, if the computer that supervises is able to.
    const bool could_be_saved = instance->is_spot ? has_only({kReclaim, kLostReply, kGc, kExtend, kVisit}) &&
                                                        (instance->has_notice || !instance->was_taken)
                                                  : !instance->was_taken;
    require(!could_be_saved || has_lost_a_controller() ||
                std::ranges::any_of(views, [&](const Known& run) { return lacks(run).empty(); }),
            "no result lost: no computer has all of run {} on {}", remote->id, instance->id);
  }
}

bool Promises::has_succeeded_somewhere(const std::string& name) const {
  return std::ranges::any_of(world_.computers, [&](Computer& computer) {
    const std::optional<RunRecord> run = computer.ledger->find_run(name);
    return run && run->life.outcome == Outcome::kSucceeded;
  });
}

void Promises::check_files_arrived(const RunRecord& run, const wire::JobStatus& exited) const {
  // If the best trial has failed, the last stage gets the files of another.
  const bool may_lack = run.job.name == "evaluate" && !has_succeeded_somewhere(kBestTrial);
  require(exited.exit_code != kExitForMissingFile || may_lack, "no result lost: a stage lacked its files");
}

void Promises::check_state(const RunRecord& run, const Attempts& attempts) const {
  // It went with the stage before it; see `check_work_is_done`.
  if (run.life.outcome == Outcome::kCancelled && !run.queue.stages_there.empty() && attempts.empty()) return;
  const Lifecycle& life = run.life;
  const wire::JobStatus job = attempts.empty() ? wire::JobStatus() : attempts.back().remote->state.job;
  std::set<int> started;
  Seconds time_run{0};
  for (const auto& [instance, remote] : attempts) {
    time_run += remote->time_run;
    for (const int attempt : remote->started_attempts)
      require(started.insert(attempt).second, "no false state: run {} was started twice", run.id);
  }
  // A notice may count as running time.
  time_run += 2min * std::ranges::count_if(attempts, [](const auto& each) { return each.instance->has_notice; });
  const auto claim = [&](bool is_true) {
    require(is_true, "no false state: run {} is said to be {} ({})", run.id, state_name(life), life.error.message);
  };
  const bool has_exited = job.phase == wire::Phase::kEnded && job.ending == Ending::kExited;
  // Trouble that passes may cost a start-up its deadline, and nothing else.
  const bool may_not_start = !has_only({kLostReply, kGc, kCancel, kExtend, kVisit});
  const bool lost_a_machine = world_.has_struck(kReclaim) || (story_.spot && may_not_start);
  if (has_exited) check_files_arrived(run, job);

  switch (life.outcome) {
    case Outcome::kSucceeded: return claim(job.has_succeeded());
    case Outcome::kFailed:
      return claim(life.job_exit_code ? has_exited && job.exit_code == life.job_exit_code
                                      : may_not_start && !started.contains(run.attempt.number));
    case Outcome::kCancelled:
      if (life.was_stopped_early()) return claim(run.job.name != kBestTrial);
      return claim(was_cancelled_ && (!has_exited || life.results_lost || run.attempt.number > 1));
    case Outcome::kLimit:
      return claim(contains(life.error.message, "--max-time") ? time_run >= run.job.limits.max_time - 1s
                                                              : story_.limits.max_cost.has_value());
    case Outcome::kLost:
      return claim(lost_a_machine ||
                   (attempts.empty() && (may_not_start || story_.limits.max_cost || was_cancelled_)) ||
                   job.ending == Ending::kOtherNode);
    case Outcome::kElsewhere:
    case Outcome::kUnknown: return claim(world_.has_struck(kVisit) || story_.returns_elsewhere);
    case Outcome::kNone: return claim(false);
  }
}

// Or giving up on everything would keep all the other promises.
void Promises::check_work_is_done(const std::vector<Known>& runs) const {
  const bool has_one_reclaim = (story_.spot || story_.on == World::kPods) && story_.kind != Story::Kind::kNodes &&
                               faults_that_count().size() == 1 && has_only({kReclaim});
  const bool is_untroubled = has_only({kLostReply, kGc, kExtend}) ||
                             (story_.on == World::kCluster && has_only({kLostReply, kGc, kExtend, kReclaim})) ||
                             (has_one_reclaim && !has_lost_a_controller());
  if (!is_untroubled || story_.program.exit_code != 0 || story_.limits.max_cost || story_.kind == Story::Kind::kDev ||
      story_.limits.max_time < 30min)
    return;
  const auto has_succeeded = [](const Known& run) {
    return run.id == run.root_id() && run.life.outcome == Outcome::kSucceeded;
  };
  require(std::ranges::any_of(runs, has_succeeded), "work gets done: no computer has a run that has succeeded");
  // A cluster's nodes judge their trials themselves, which is not in the model.
  const bool must_stop_one = story_.kind == Story::Kind::kHalving && story_.on != World::kCluster &&
                             story_.parallel == 1 && has_only({kGc, kExtend}) &&
                             (!story_.returns_elsewhere || !story_.controller.empty());
  require(!must_stop_one || std::ranges::any_of(runs, [](const Known& run) { return run.life.was_stopped_early(); }),
          "work gets done: a trial that was behind has run to its end");
}

void Promises::check_at_the_end() {
  const std::vector<Known> on_laptop = all_runs(world_.computers.front());
  std::vector<Known> runs = on_laptop;
  for (Computer& computer : world_.computers) {
    if (computer.job == nullptr && &computer != &world_.computers.front()) append(runs, all_runs(computer));
  }
  check_machines();
  check_bill(on_laptop);
  for (const fs::path& file : arrived_) require(path_exists(file), "no result lost: {} is gone again", file.native());

  std::map<std::string, std::vector<Known>> views;
  for (const Known& run : runs) {
    if (!run.is_series() && !run.is_helper()) views[run.id].push_back(run);
  }
  std::map<std::string, int> starts_by_name;
  for (const auto& [id, known] : views) {
    const Attempts attempts = attempts_of(known.front());
    check_results(known, attempts);
    for (const Known& run : known) check_state(run, attempts);
    if (!attempts.empty() && known.front().node.number == 0)
      require(++starts_by_name[known.front().job.name] == 1, "no false state: {} was run twice", id);
  }
  for (const Known& series : runs) {
    if (!series.is_series() || series.life.outcome != Outcome::kSucceeded) continue;
    const auto succeeded = std::ranges::count_if(runs, [&](const Known& run) {
      return run.ledger == series.ledger && run.kind == RunKind::kJob && run.life.has_done_its_part();
    });
    const int all = story_.kind == Story::Kind::kHalving ? 3 : story_.kind == Story::Kind::kSearch ? 4 : 2;
    require(succeeded == all, "no false state: a series has succeeded with {} of its {} jobs", succeeded, all);
  }
  check_work_is_done(runs);
}

}  // namespace rrun::sim
