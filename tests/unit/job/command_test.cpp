#include "job/command.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Launchers, AreSeenOnlyWhereTheyAreRun) {
  EXPECT_EQ(launcher_in({.command = {"python", "-u", "../gaudi_spawn.py", "train.py"}}), "gaudi_spawn.py");
  EXPECT_EQ(launcher_in({.script = "cd x && A=1 exec /opt/bin/mpirun -n 2 a"}), "mpirun");
  EXPECT_EQ(launcher_in({.script = "pip install deepspeed; python train.py --deepspeed torchrun"}), "");
}

}  // namespace
}  // namespace rrun
