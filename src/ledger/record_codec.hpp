#pragma once

#include <string>
#include <string_view>

#include "ledger/records.hpp"

namespace rrun {

std::string encode_record(const RunRecord& run);
std::string encode_record(const MachineRecord& machine);
RunRecord decode_run(std::string_view bytes);
MachineRecord decode_machine(std::string_view bytes);

}  // namespace rrun
