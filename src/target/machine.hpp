#pragma once

#include <memory>

#include "ledger/ledger.hpp"
#include "transport/agent_link.hpp"
#include "transport/transport.hpp"

namespace rrun {

enum class Presence { kUp, kParked, kGone };

// A machine that is booting drops packets, and short fresh tries find it sooner than TCP's own backoff does.
enum class Patience { kShort, kLong };

// Why a parked machine is started.
enum class Purpose {
  kCollect,  // at the user's command, whatever it costs
  kCollectWithinCap,
  kWork,
};

// How long a parked machine may run once it is started again, even with a client that keeps it busy.
inline constexpr Seconds kLongestCollection = 12h;

// How long a parked machine may run from its next start, as a `type` that costs `hourly_usd`. Throws if it may not.
Seconds time_allowed(const RunRecord& run, MachineRecord machine, Purpose purpose, const std::string& type,
                     std::optional<double> hourly_usd);

struct Absence {
  Outcome outcome = Outcome::kLost;
  Problem why;  // empty if nothing more is known than that it is gone
  bool ran_out_of_memory = false;
};

// What to ask of a scheduler for a job.
struct Booking {
  wire::Submit order;
  wire::Host node;  // one that it may get, with only the devices that it asks for
  std::string description;
};

// The credentials at hand belong to another account than the machine does.
class WrongAccount : public NeedsUser {
 public:
  using NeedsUser::NeedsUser;
};

// One run's machine. Every call may be repeated after a crash at any point of it.
// The defaults suit a machine that is simply there: the user's own, which is never stopped.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  [[nodiscard]] virtual std::unique_ptr<Transport> transport(Patience patience) const = 0;
  // To where the job itself runs, for `exec`, ports and its stdin.
  [[nodiscard]] virtual std::unique_ptr<Transport> transport_to_job() const { return transport(Patience::kLong); }
  // What the user can do if the transport gets no answer.
  [[nodiscard]] virtual std::string advice_if_silent() const = 0;
  // Removes what is free of charge, which may take minutes.
  virtual void clean_up() {}

  // For `Traits::is_acquired`.

  // Returns once it is up, with the words for what was got.
  virtual std::string acquire() { return {}; }
  // Gives up the present one, so that `acquire` gets another.
  virtual void start_over() {}
  // Returns once billing has been seen to end.
  virtual void release() {}
  virtual Presence observe() { return Presence::kUp; }
  // Whether it is gone because its cloud took it, and not by anybody's wish.
  virtual bool was_taken_away() { return false; }
  // Whether it is gone, and its cloud no longer tells when or why.
  virtual bool is_forgotten() { return false; }
  // Throws `WrongAccount`.
  virtual void check_identity() {}
  // Lets this computer in, if it is new to the machine or its public address has changed.
  virtual void admit_this_computer() {}
  // For a machine that is gone, and that this computer has not ended.
  virtual Absence explain_absence() { return {}; }
  // Why it has stopped under its job, or has given notice, if its cloud says more than the job's own status does.
  virtual Absence explain_stop() { return {}; }
  // Before a visitor ends it, for `explain_absence` on other computers.
  virtual void leave_note(const std::string& /*text*/) {}
  virtual void amend_bill(const std::function<void(Bill&)>& /*change*/) {}
  // Where its cloud has a deadline of its own behind the guard's, moves that to suit `Bill::power_off_by`.
  virtual void renew_deadline() {}

  // For `Traits::is_queued`. Refuses what can never be granted.
  virtual Booking book(const RunRecord& /*run*/, AgentLink& /*link*/) { return {}; }

  // For `Traits::can_park`.

  // Else a power-off ends the machine.
  virtual void park_on_power_off(bool /*parks*/) {}
  virtual void park() {}
  // Makes a parked machine cost less, where its cloud allows that.
  virtual void economise() {}
  virtual void wake(Purpose /*purpose*/) {}
  virtual bool has_cheaper_form() { return false; }
  virtual void grow_disk(int /*gib*/) {}
};

struct MachineContext {
  Ledger& ledger;
  std::string run_id;
  CancelCheck cancel_check;
  std::function<void(const std::string&)> note;
  Seconds patience = 1min;  // with a cloud that does not answer
};

}  // namespace rrun
