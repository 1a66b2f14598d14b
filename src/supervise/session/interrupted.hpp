#pragma once

#include "ledger/lifecycle.hpp"

namespace rrun {

// Ends a step early, from however deep a wait. It is no `std::exception`, so code that tolerates or reports errors lets
// it through, and only the supervisor's loop catches it.
struct Interrupted {
  enum class Reason {
    // Only before the job may have started.
    kCancelled,
    kOutOfTime,  // that the budget allows for starting
    kOtherNodeGaveUp,
    kHolderEnded,

    kMachineLost,
    kBeginAgain,  // the run or its machine has changed under the step
  };

  Reason reason;
  Problem loss;  // of the machine
  Outcome outcome = Outcome::kLost;
};

}  // namespace rrun
