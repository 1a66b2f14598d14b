#include "supervise/session/unseen_end.hpp"

#include "analysis/samples.hpp"

namespace rrun {
namespace {

// Samples come every few seconds for as long as a supervisor is connected.
Instant last_heard_of(Ledger& ledger, const RunRecord& run) {
  const std::optional<Sample> sample = newest_sample(ledger.home().run(run.id).samples());
  return std::min(now(),
                  std::max(sample ? sample->time : Instant(), run.attempt.started_at.value_or(run.life.created_at)));
}

}  // namespace

void bill_until_last_seen(Ledger& ledger, const std::string& run_id, Machine& machine, Instant seen_elsewhere_at) {
  const RunRecord run = ledger.run(run_id);
  if (!machine.is_forgotten() || run.life.stage == Stage::kPreparing || run.life.stage >= Stage::kCollected) return;
  const Instant last = std::max({last_heard_of(ledger, run), run.life.ended_at.value_or(Instant()), seen_elsewhere_at});
  machine.amend_bill([last](Bill& bill) { bill.count_only_until(last); });
}

Absence explain_absence(Ledger& ledger, const RunRecord& run, Machine& machine) {
  Absence absence = machine.explain_absence();
  if (run.sharing.standing != Standing::kVisitor || absence.outcome == Outcome::kElsewhere) return absence;
  return {Outcome::kElsewhere,
          {fmt::format("it is no longer on instance {}, and the rest is known where the run was launched",
                       ledger.machine(run.machine_id).instance.id),
           "Ask there. If it was relaunched, this command finds the new instance."}};
}

Instant known_end(Ledger& ledger, const RunRecord& run) {
  const Bill bill = ledger.machine(run.machine_id).bill;
  const Charge* compute = bill.last_compute();
  return compute != nullptr && compute->to && !compute->end_unseen ? *compute->to : last_heard_of(ledger, run);
}

}  // namespace rrun
