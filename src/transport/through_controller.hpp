#pragma once

#include "transport/transport.hpp"

namespace rrun {

// The way to a machine that only a controller has the keys for. Its program goes the second half.
class ThroughController : public Transport {
 public:
  ThroughController(std::unique_ptr<Transport> controller, const std::string& controller_id, std::string run_id,
                    std::string remote_dir);

  [[nodiscard]] Command command(const std::string& line) const override;
  [[nodiscard]] std::optional<Command> forward(const Words& ports, const std::string& line) const override;

 private:
  [[nodiscard]] std::string line_for(const std::string& role, const Words& arguments) const;

  std::unique_ptr<Transport> controller_;
  std::string script_;
  std::string run_id_;
};

}  // namespace rrun
