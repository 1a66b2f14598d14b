#pragma once

#include <functional>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "job/option.hpp"
#include "target/discovery.hpp"
#include "target/machine.hpp"
#include "target/traits.hpp"

namespace rrun {

// One line of what `doctor` prints.
struct Check {
  std::string name;
  std::string finding;  // what is so, or what is wrong
  bool passed = true;
  std::string cure;
  std::string place;
};

// It passes with what `examine` returns, and fails with what that throws.
inline Check run_check(const std::string& name, const std::function<std::string()>& examine) try {
  std::string finding = examine();
  return {name, std::move(finding)};
} catch (const Error& error) {
  return {name, error.what(), false, error.cure()};
}

// Up to the first that fails.
inline std::vector<Check> run_checks_in_turn(
    const std::vector<std::pair<const char*, std::function<std::string()>>>& steps, const std::string& place) {
  std::vector<Check> checks;
  for (const auto& [name, step] : steps) {
    checks.push_back(run_check(name, step));
    checks.back().place = place;
    if (!checks.back().passed) break;
  }
  return checks;
}

// Whose machines a job would get, and where. A kept one is taken over only within the same.
struct Account {
  std::string identity;
  Words regions;
};

struct Planning {
  Home home;
  CancelCheck cancel_check;

  // To be asked once, as soon as the account is known.
  std::function<std::optional<MachineRecord>(const Account&)> find_kept = [](const Account&) { return std::nullopt; };
  bool checks_now = false;  // even what a single launch leaves to its first connection
};

struct Proposal {
  MachineRecord machine;
  std::vector<MachinePlan> choices;  // all that it may turn out to be
  Words description;                 // lines for the user
  Words fine_print;                  // those that only --dry-run shows
  Words warnings;
  Seconds boot_time{0};  // if it may need longer than most
};

// A type of machine that can be rented, and its prices.
struct Offer {
  std::string type;
  std::string region;
  std::string vendor;
  std::string device_name;
  int devices = 0;
  bool is_fraction = false;  // of one device
  int device_memory_mib = 0;
  int vcpus = 0;
  int memory_mib = 0;
  std::optional<double> hourly_usd;
  std::optional<double> spot_usd;

  // On a cluster, `type` is a partition and `region` the target.
  std::optional<int> nodes;
  int free_devices = 0;  // on all of those together
  Seconds time_limit = kForever;
};

struct OfferQuery {
  std::string need;  // as in --on; empty for all that has accelerators
  SearchScope scope;
  bool by_spot_price = false;
  std::string cluster;     // as in --on; with one, only its own backend is asked
  std::string remote_dir;  // on that
};

// A command of a backend's own, which prints what `run` returns. That gets the values by flag.
struct Tool {
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  std::string (*run)(Variables flags);
};

// What `rrun setup` is asked for.
struct SetUpWish {
  SearchScope scope;
  int expire_days = 0;
  bool replaces_expiry = false;  // that an earlier set-up has chosen
  bool removes = false;
};

// Nothing is changed before `carry_out`, which may be repeated. That returns lines for the user.
struct SetUp {
  Words description;
  std::function<Words()> carry_out;
};

// One kind of target: all that rrun needs of it before a run has a machine. Nothing here creates anything.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const Traits& traits() const = 0;
  // Whether a value of --on is meant for this backend.
  [[nodiscard]] virtual bool recognises(std::string_view target) const = 0;
  // For a value of --on that no backend recognises: how to write it, if it may be meant for this one.
  [[nodiscard]] virtual std::string advice_for(std::string_view /*target*/) const { return {}; }
  // In the form that a `Job` holds. Says what is wrong with it.
  [[nodiscard]] virtual std::string checked_target(const std::string& target) const { return target; }
  [[nodiscard]] virtual std::vector<Option> options() const { return {}; }
  // Refuses options that contradict each other.
  virtual void check_job(const Job& /*job*/) const {}

  // Fills in `machine`, which has its ids and its target. Fails if the job cannot work.
  [[nodiscard]] virtual Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const = 0;
  // For `Traits::can_park`: the parked `machine` of `run`, which is to start next as what `run.job.on` now names.
  [[nodiscard]] virtual Proposal plan_as_other_type(const RunRecord& /*run*/, const MachineRecord& machine,
                                                    const Planning& /*planning*/) const {
    return {machine};
  }
  [[nodiscard]] virtual std::unique_ptr<Machine> open(const MachineContext& context,
                                                      const MachineRecord& machine) const = 0;

  // For `doctor`, which also examines a backend that is set up on this computer if the job names no target.
  [[nodiscard]] virtual std::vector<Check> examine(const Job& job, const Home& home,
                                                   const CancelCheck& cancel_check) const = 0;
  [[nodiscard]] virtual bool is_set_up() const { return false; }

  // Finds nothing, and no problem, where it is not set up at all and `scope` does not ask for it.
  [[nodiscard]] virtual Discovery discover(const SearchScope& /*scope*/, const CancelCheck& /*cancel_check*/) const {
    return {};
  }
  // Cheapest first.
  [[nodiscard]] virtual std::vector<Offer> offers(const OfferQuery& /*query*/, const Home& /*home*/,
                                                  const CancelCheck& /*cancel_check*/) const {
    return {};
  }
  // USER:PASSWORD, if the registry is its cloud's own.
  [[nodiscard]] virtual std::optional<std::string> registry_login(const std::string& /*registry*/, const Job& /*job*/,
                                                                  const CancelCheck& /*cancel_check*/) const {
    return std::nullopt;
  }
  // For `Traits::controller_name`: sets the target and its options for a `controller` that is to supervise `work`.
  // Fails if it could not.
  virtual void choose_controller(Job& /*controller*/, const Job& /*work*/) const {}
  // What a controller needs, apart from credentials, to get and find machines such as the `planned` one as the user's.
  [[nodiscard]] virtual Variables variables_for_controller(const MachineRecord& /*planned*/,
                                                           bool /*is_of_this_backend*/) const {
    return {};
  }

  // What a controller on its `own` machine of this backend gets as a job gets its secrets.
  [[nodiscard]] virtual Variables secrets_for_controller(const MachineRecord& /*own*/) const { return {}; }

  // The optional set-up of an account, and the same as a file for an administrator.
  [[nodiscard]] virtual SetUp set_up(const SetUpWish& /*wish*/, const CancelCheck& /*cancel_check*/) const {
    return {};
  }
  [[nodiscard]] virtual std::string set_up_template(const SetUpWish& /*wish*/) const { return {}; }
  // The URL of the store that the set-up makes. Empty if it makes none.
  [[nodiscard]] virtual std::string own_store(const CloudOptions& /*cloud*/,
                                              const CancelCheck& /*cancel_check*/) const {
    return {};
  }

  // Lets the machine of a job use that store.
  virtual void allow_own_store(Job& /*job*/) const {}

  [[nodiscard]] virtual std::vector<Tool> tools() const { return {}; }
};

}  // namespace rrun
