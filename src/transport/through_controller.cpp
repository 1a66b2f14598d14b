#include "transport/through_controller.hpp"

#include <fmt/format.h>

#include "base/runtime.hpp"
#include "wire/names.hpp"

namespace rrun {

ThroughController::ThroughController(std::unique_ptr<Transport> controller, const std::string& controller_id,
                                     std::string run_id, std::string remote_dir)
    : Transport(std::move(remote_dir)),
      controller_(std::move(controller)),
      script_(
          fmt::format("{}/runs/{}/work/{}", shell_path(controller_->remote_dir()), controller_id, kControllerScript)),
      run_id_(std::move(run_id)) {}

std::string ThroughController::line_for(const std::string& role, const Words& arguments) const {
  return "sh -c " + shell_quote(fmt::format("exec sh {} {}", script_, shell_join(Words{role, run_id_} + arguments)));
}

Command ThroughController::command(const std::string& line) const {
  return controller_->command(line_for("reach", {line}));
}

// The two halves meet at ports of the controller. If one happens to be in use, the next try has others.
std::optional<Command> ThroughController::forward(const Words& ports, const std::string& line) const {
  Words near;
  Words far = {line};
  for (const std::string& pair : ports) {
    const auto middle = 20'000 + runtime->random() % 10'000;
    near.push_back(fmt::format("{}:{}", split(pair, ':')[0], middle));
    far.push_back(fmt::format("{}:{}", middle, split(pair, ':')[1]));
  }
  return controller_->forward(near, line_for("forward", far));
}

}  // namespace rrun
