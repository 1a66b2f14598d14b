#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "ledger/ledger.hpp"
#include "transport/transport.hpp"

namespace rrun {

enum class Presence { kUp, kParked, kGone };

// Why a parked machine is started.
enum class Purpose {
  kCollect,  // at the user's command, whatever it costs
  kCollectWithinCap,
  kWork,
};

// How long a parked machine may run once it is started again, even with a client that keeps it busy.
inline constexpr Seconds kLongestCollection = 12h;

// The credentials at hand belong to another account than the machine does.
class WrongAccount : public Error {
 public:
  using Error::Error;
};

// Gets and gives up one run's machine. Every call may be repeated after a crash at any point of it.
// The defaults suit a machine that is simply there: the user's own, which is never stopped.
class Provider {
 public:
  Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  // `attempt` counts the failed tries to connect since the last success.
  [[nodiscard]] virtual Transport transport(int attempt) const = 0;

  // Whether the machine exists for this run alone, bills, and has a guard.
  [[nodiscard]] virtual bool is_rented() const { return false; }

  virtual void check_identity() {}
  virtual void acquire() {}
  // Gives up a kept machine that did not agree to go on, so that `acquire` gets a fresh one.
  virtual void start_over() {}

  // Whether the machine is gone because its cloud took it, and not by anybody's wish.
  virtual bool was_taken_away() { return false; }

  // Whether it is gone, and its cloud no longer tells when or why.
  virtual bool is_forgotten() { return false; }

  virtual Presence observe() { return Presence::kUp; }

  // Lets this computer in again after its public address has changed.
  virtual void mend_access() {}

  virtual void amend_bill(const std::function<void(Bill&)>& /*change*/) {}

  // From now on a power-off keeps the disk.
  virtual void protect_results() {}

  // From now on a power-off ends the machine again.
  virtual void drop_protection() {}

  virtual bool has_cheaper_form() { return false; }
  virtual void park() {}
  virtual void wake(Purpose /*purpose*/) {}
  virtual void grow_disk(int /*gib*/) {}

  // Returns once billing has been seen to end.
  virtual void release() {}

  // Removes what is free of charge, which may take minutes.
  virtual void clean_up() {}
};

struct ProviderContext {
  Ledger& ledger;
  std::string run_id;
  Checkpoint checkpoint;
  std::function<void(const std::string&)> note;
  Seconds patience = 1min;  // with a cloud that does not answer
};

std::unique_ptr<Provider> make_provider(const ProviderContext& context);

}  // namespace rrun
