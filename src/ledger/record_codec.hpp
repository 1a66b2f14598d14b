#pragma once

#include <string>
#include <string_view>

#include "ledger/records.hpp"

namespace rrun {

std::string encode_record(const RunRecord& run);
std::string encode_record(const MachineRecord& machine);
std::string encode_record(const Member& member);
std::string encode_record(const Job& job);
Member decode_member(std::string_view bytes);
RunRecord decode_run(std::string_view bytes);
MachineRecord decode_machine(std::string_view bytes);

}  // namespace rrun
