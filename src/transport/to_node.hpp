#pragma once

#include <memory>

#include "transport/transport.hpp"

namespace rrun {

// The way to the node on which a scheduler runs a job: the agent on the login node passes the connection on.
class ToNode : public Transport {
 public:
  ToNode(std::unique_ptr<Transport> login, std::string run_id)
      : Transport(login->remote_dir()), login_(std::move(login)), run_id_(std::move(run_id)) {}

  [[nodiscard]] Command command(const std::string& line) const override { return login_->command(line); }
  [[nodiscard]] std::unique_ptr<Line> open_line(const CancelCheck& cancel_check) const override;
  [[nodiscard]] std::string run_that_carries_ports() const override { return run_id_; }

 private:
  std::unique_ptr<Transport> login_;
  std::string run_id_;
};

}  // namespace rrun
