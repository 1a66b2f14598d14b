#include "supervise/session/extension.hpp"

#include "control/requests.hpp"

namespace rrun {
namespace {

void renew_terms(Session& session, AgentLink& link) {
  const wire::Hello hello = session.hello_with_terms();
  session.note_deadline(hello.terms.value());
  link.ask<wire::Report>(session.with_papers(hello));
}

void grow_disk(Session& session, AgentLink& link, int gib, std::uint64_t size_before) {
  const bool is_repeat = session.machine_record().plan.disk_gib >= gib;
  session.machine().grow_disk(gib);
  renew_terms(session, link);  // a larger disk uses up a cap sooner
  const Instant give_up_at = now() + 30s;
  while (link.ask<wire::Report>(wire::GrowDisk{}).disk_size <= size_before && !is_repeat) {
    if (now() > give_up_at)
      throw Error("the volume has its new size, but the machine shows no more space", "Try again.");
    pause(1s);
  }
}

}  // namespace

bool handle_extension(Session& session, AgentLink& link) {
  if (!session.run().requests.extend.is_pending()) return false;
  const int asked = session.run().requests.extend.asked;
  const std::optional<int> disk_gib = session.run().requests.extend_disk_gib;
  Problem problem;
  try {
    const auto before = link.ask<wire::Report>(wire::Hello{session.run().id});
    const wire::Phase phase = before.job.phase;
    if (phase == wire::Phase::kEnded || (phase == wire::Phase::kRunning && before.time_left <= 0s))
      throw Error(kTooLateToExtend);
    renew_terms(session, link);
    if (disk_gib) grow_disk(session, link, *disk_gib, before.disk_size);
  } catch (const wire::LinkLost&) {
    throw;
  } catch (const Error& error) {
    problem = {error.what(), error.cure()};
  }
  session.update([&](RunRecord& run) { answer_extension(run, asked, problem); });
  if (problem) renew_terms(session, link);
  return true;
}

}  // namespace rrun
