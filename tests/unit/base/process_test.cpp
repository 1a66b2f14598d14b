#include <sys/wait.h>
#include <csignal>

#include "base/process.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Process, ReportsStatusesAsAShellDoes) {
  EXPECT_EQ(run_to_end({{"sh", "-c", "exit 3"}}, 1min).status, 3);
  EXPECT_EQ(run_to_end({{"sh", "-c", "kill -9 $$"}}, 1min).status, 128 + SIGKILL);
  EXPECT_EQ(run_to_end({{"no-such-program"}}, 1min).status, 127);
  EXPECT_EQ(run_to_end({{"sleep", "100"}}, 100ms).status, 124);
}

TEST(Process, SearchesThePathOfTheChildAndRunsAScriptWithNoInterpreterLine) {
  const TemporaryFolder folder;
  put_file(folder.path() / "greet", "echo hello $1");
  fs::permissions(folder.path() / "greet", fs::perms::owner_all);
  EXPECT_EQ(run_to_end({{"greet", "you"}, {}, Variables{{"PATH", folder.path()}}}, 1min).output, "hello you\n");
}

TEST(Process, TellsAFileThatMayNotRunFromOneThatIsMissing) {
  const TemporaryFolder folder;
  put_file(folder.path() / "greet", "echo hello");
  EXPECT_EQ(run_to_end({{"greet"}, {}, Variables{{"PATH", folder.path()}}}, 1min).status, 126);
}

TEST(Process, PassesOverAFileThatMayNotRunForALaterOneThatMay) {
  const TemporaryFolder folder;
  put_file(folder.path() / "echo", "exit 1");
  EXPECT_EQ(run_to_end({{"echo", "hi"}, {}, Variables{{"PATH", folder.path().native() + ":/bin"}}}, 1min).output,
            "hi\n");
}

TEST(Process, AStatusThatAnotherHasTakenIsNoSuccess) {
  Process process({{"true"}}, {});
  ASSERT_GT(::waitpid(-1, nullptr, 0), 0);
  EXPECT_EQ(process.wait_for(0s), 255);
}

}  // namespace
}  // namespace rrun
