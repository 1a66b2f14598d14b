#pragma once

#include <string_view>
#include <vector>

namespace rrun {

struct AgentProgram {
  std::string_view architecture;  // as Linux's `uname -m` gives it
  std::string_view bytes;
};

// Defined by the build.
std::vector<AgentProgram> embedded_agents();
std::vector<AgentProgram> embedded_controllers();

// `architecture` may be in any common spelling. Fails with a cure if this build has no agent for it.
AgentProgram agent_for(std::string_view system, std::string_view architecture);

}  // namespace rrun
