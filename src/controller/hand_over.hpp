#pragma once

#include "controller/plan.hpp"

// Each of these packs a parcel, enters the work and its controller in the ledger, and starts the controller's
// supervisor.
namespace rrun {

SupervisorProcess hand_over(Ledger& ledger, const LaunchPlan& work, ControllerPlan plan,
                            const CancelCheck& cancel_check);
SupervisorProcess hand_over(Ledger& ledger, SeriesPlan work, ControllerPlan plan, const CancelCheck& cancel_check);

// As `reopen_series`, for one that has had a controller. Nothing if there is no member to run again.
struct Retried {
  SupervisorProcess supervisor;
  Payload payload;
};
std::optional<Retried> hand_over_again(Ledger& ledger, const std::string& series_id, std::optional<int> number,
                                       const Words& notify, const CancelCheck& cancel_check);

}  // namespace rrun
