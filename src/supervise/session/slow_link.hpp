#pragma once

#include <cstdint>
#include <optional>

#include "supervise/session/session.hpp"

namespace rrun {

// Watches what is still being copied after the job has ended, over one connection.
class SlowLinkCheck {
 public:
  explicit SlowLinkCheck(Session& session)
      : session_(session), may_park_(session.traits().can_park && has_own_machine(session.run())) {}

  // Parks the machine, and says so, if the rest would cost less from a cheap type. The link is then of no more use.
  bool parks(std::uint64_t done, std::uint64_t total);

 private:
  Session& session_;
  bool may_park_;
  std::optional<Instant> began_at_;
  Instant power_off_at_;
  std::uint64_t done_before_ = 0;
};

}  // namespace rrun
