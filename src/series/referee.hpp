#pragma once

#include "metrics/halving.hpp"
#include "metrics/journal.hpp"
#include "series/trials.hpp"

namespace rrun {

// --stop-early. A trial that a scheduler has judges itself on its node, and is only compared with here.
class Referee {
 public:
  Referee(ActiveRuns& active, const Trials& trials);

  // Stops the running trials that are behind.
  void poll();

  void note_end(const Member& trial);

 private:
  struct Watched {
    bool is_judged = false;
    JournalReader journal;
  };

  void stop(const std::string& run_id, const std::string& why);

  ActiveRuns& active_;
  const Trials& trials_;
  std::optional<HalvingRule> rule_;
  std::map<std::string, Watched> watched_;  // these two are by run
  std::map<std::string, Showing> showings_;
  bool has_news_ = false;
  bool has_warned_ = false;
};

}  // namespace rrun
