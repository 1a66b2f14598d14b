#pragma once

#include "control/requests.hpp"

namespace rrun {

// Raises the limits of a series, of what it runs now and of what it has yet to run. More money is divided among its
// machines. Returns once each has agreed.
void extend_series(Ledger& ledger, const std::string& series_id, const Extension& extension,
                   const CancelCheck& cancel_check);

}  // namespace rrun
