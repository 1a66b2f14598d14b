#pragma once

#include "target/backend.hpp"

namespace rrun {

struct SshHost {
  std::string user;
  std::string host;
  std::string port;
};

// ssh://[USER@]HOST[:PORT]
SshHost parse_ssh_host(std::string_view text);

// The user's SSH configuration applies, host key checks included.
std::unique_ptr<Backend> make_ssh_backend();

}  // namespace rrun
