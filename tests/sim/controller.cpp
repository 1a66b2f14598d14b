#include "controller.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "controller/control.hpp"
#include "relay/parcel.hpp"
#include "transport/agents.hpp"

namespace rrun {

std::vector<AgentProgram> embedded_agents() { return {}; }
std::vector<AgentProgram> embedded_controllers() { return {{"simulated", "stands in for a program"}}; }

namespace sim {

fs::path parcel_of(const World& world, const RemoteRun& run) { return world.folder / "parcels" / run.id; }

void start_controller(World& world, Instance& instance, RemoteRun& run) {
  const Parcel parcel{parcel_of(world, run)};
  Computer& computer = world.add_computer("controller", parcel.home());
  computer.job = &run;
  run.controller = &computer;
  run.at_end = [&world, &instance, &computer] {
    instance.last_used_at = world.scheduler.time();
    world.scheduler.kill_all(&computer);
  };
  world.act_as(computer, [&] {
    for (const auto& upload : run.uploads) {
      for (const auto& [path, bytes] : upload.second) {
        fs::create_directories((parcel.root / path).parent_path());
        write_users_file(parcel.root / path, bytes, O_TRUNC);
      }
    }
  });
  // However its job's process ends, the keeper notes that.
  const auto exit_code = std::make_shared<int>(137);
  const std::shared_ptr<void> keeper(nullptr, [&world, &run, exit_code](void* /*none*/) {
    if (run.is_running()) Instance::end_job(run, wire::Ending::kExited, *exit_code, world.scheduler.time());
  });
  world.scheduler.start(computer, "control", [&world, &computer, exit_code, keeper] {
    try {
      control(*computer.ledger, {});
      *exit_code = 0;
    } catch (const Error& error) {
      world.trace(fmt::format("fails: {}", error.what()));
      *exit_code = 1;
    }
  });
}

}  // namespace sim
}  // namespace rrun
