#include "agent/job/job_start.hpp"

#include "agent/state/run_state.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace rrun::agent {
namespace {

class JobStartTest : public ::testing::Test {
 protected:
  JobStartTest() {
    fs::create_directories(folder_.control_folder());
    write_in_place(folder_.stderr_pipe(), "");
    exit_status::write(folder_, exit_status::kNotEntered);
    start_.setup = fmt::format("cp {} seen; exit", shell_quote(folder_.exit_status().native()));
    start_.variables["HOME"] = folder_.root;
  }

  TemporaryFolder scratch_;
  RunFolder folder_{scratch_.path()};
  wire::Start start_{.command = {"true"}};
};

// A stand-in for uv gives up unless it does.
TEST_F(JobStartTest, TheJobFindsItselfRunningFromItsFirstInstant) {
  fs::create_directories(folder_.work());
  EXPECT_EQ(JobStart(folder_, start_).start({}).wait_for(60s), 0);
  EXPECT_EQ(trim(read_if_any(folder_.work() / "seen", kKiB)), std::to_string(exit_status::kRunning));
}

TEST_F(JobStartTest, AJobThatCannotBeStartedWasNeverEntered) {
  EXPECT_THROW(JobStart(folder_, start_).start({}), SpawnError);  // its folder is missing
  EXPECT_EQ(exit_status::read(folder_), exit_status::kNotEntered);
}

}  // namespace
}  // namespace rrun::agent
