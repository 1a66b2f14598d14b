#include "job/command.hpp"
#include "job/payload.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Launchers, AreSeenOnlyWhereTheyAreRun) {
  EXPECT_EQ(launcher_in({.command = {"python", "-u", "../gaudi_spawn.py", "train.py"}}), "gaudi_spawn.py");
  EXPECT_EQ(launcher_in({.script = "cd x && A=1 exec /opt/bin/mpirun -n 2 a"}), "mpirun");
  EXPECT_EQ(launcher_in({.script = "pip install deepspeed; python train.py --deepspeed torchrun"}), "");
}

TEST(Params, StayTextInAShellLine) {
  const Payload payload = resolve_payload(job_from("command: |\n  python x.py\nparams: {a: '$(id); x'}"), {});
  EXPECT_EQ(payload.command, (Words{"sh", "-c", "python x.py --a '$(id); x'\n"}));
}

}  // namespace
}  // namespace rrun
