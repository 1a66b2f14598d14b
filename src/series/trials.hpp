#pragma once

#include <list>

#include "series/active_runs.hpp"

namespace rrun {

struct Trial {
  int number = 0;
  std::string reuse_key;
  std::string on;
  std::optional<int> devices;
  Traits traits;
  bool is_guest = false;
  std::string array_key;  // trials with the same one differ only in what a scheduler need not know
};

// How much of a machine with `present` devices a trial takes. One that names no number takes it all.
double share_of(std::optional<int> devices, int present);

// Of a run that has stalled.
bool may_still_be_at_work(const RunRecord& run);

// The trials of a sweep that are not over, and the room that they take.
class Trials {
 public:
  // Those of a sweep, or of the stage of that name.
  Trials(ActiveRuns& active, std::string stage);

  // All of them, whether or not they are over.
  void for_each(const std::function<void(const Member&)>& take) const;

  [[nodiscard]] Member member_of(const Trial& trial) const;
  void skip_pending(const std::function<bool(const Trial&)>& is_meant, Outcome outcome, const Problem& why);

  // All runs that take up a machine, or a part of one.
  [[nodiscard]] std::vector<const RunRecord*> occupants() const;
  [[nodiscard]] bool may_take_another_machine() const;
  // How many instances the trials of one kind could fill, if each has `devices`.
  [[nodiscard]] int machines_wanted(const std::string& reuse_key, int devices) const;

  std::list<Trial> pending;
  std::map<std::string, Trial> running;  // by run
  int parallel = 0;                      // 0: not given

 private:
  [[nodiscard]] int most_at_once() const { return std::max(parallel, 1); }

  ActiveRuns& active_;
  std::string stage_;
};

}  // namespace rrun
