#pragma once

#include <optional>

#include "request/series.hpp"
#include "series/series_plan.hpp"

namespace rrun {

// Before the work is planned. Refuses a --controller that could not supervise it, or drops one that is only a default.
void settle_controller(LaunchRequest& request);
void settle_controller(SeriesRequest& request);

// All that is known of a controller before anything is created.
struct ControllerPlan {
  LaunchPlan launch;
  Variables variables;  // for its programs; no secrets
};

// Nothing if the work has none. Else `work` is changed too: its cap is shared, and its worst bill includes the
// controller.
std::optional<ControllerPlan> plan_controller(LaunchPlan& work, const Home& home, const CancelCheck& cancel_check);
std::optional<ControllerPlan> plan_controller(SeriesPlan& work, const Home& home, const CancelCheck& cancel_check);

// For the pending members of a series that is being retried. `series` gets the new share of its cap.
ControllerPlan plan_controller_again(Ledger& ledger, RunRecord& series, const std::vector<Job>& jobs,
                                     const Words& notify, const CancelCheck& cancel_check);

}  // namespace rrun
