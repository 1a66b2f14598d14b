#include "supervise/session/policy.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Policy, ParksOnlyForATransferThatWouldTakeLongOrPassTheCap) {
  EXPECT_FALSE(is_too_slow({.bytes_left = 1000, .bytes_done = 1, .elapsed = 1s}, kForever));
  EXPECT_FALSE(is_too_slow({.bytes_left = 1000, .bytes_done = 100, .elapsed = 10s}, kForever));
  EXPECT_TRUE(is_too_slow({.bytes_left = 1000, .bytes_done = 100, .elapsed = 10s}, 60s));
  EXPECT_TRUE(is_too_slow({.bytes_left = 10000, .bytes_done = 100, .elapsed = 10s}, kForever));
}

wire::Report report_of(wire::Ending ending, bool is_set_up) {
  wire::Report report;
  report.job = {.phase = wire::Phase::kEnded, .ending = ending, .exit_code = 1};
  report.is_set_up = is_set_up;
  return report;
}

TEST(DevMachine, IsGivenUpOnlyIfItWasNeverSetUp) {
  for (const wire::Ending ending : {wire::Ending::kExited, wire::Ending::kCouldNotRun}) {
    EXPECT_TRUE(never_came_up({}, report_of(ending, false)));
    EXPECT_FALSE(never_came_up({}, report_of(ending, true)));
  }
}

TEST(DevMachine, IsNotGivenUpWhenAResumeFails) {
  RunRecord resumed;
  resumed.attempt.number = 2;
  EXPECT_FALSE(never_came_up(resumed, report_of(wire::Ending::kExited, false)));
}

}  // namespace
}  // namespace rrun
