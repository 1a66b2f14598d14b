#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rrun {

struct Diagnosis {
  std::string cause;
  std::string cure;
};

// The known causes that the end of a failed job's output points to, most likely first.
std::vector<Diagnosis> diagnose(std::string_view output, int exit_code, bool machine_ran_out_of_memory);

}  // namespace rrun
