#pragma once

#include <string>
#include <string_view>

#include "ledger/records.hpp"

namespace rrun {

class Keys;

void name_keys(Job& it, Keys& key);
void name_keys(Problem& it, Keys& key);

// For a backend that adds keys of its own to these.
void name_keys(MachinePlan& it, Keys& key);
void name_keys(MachineState& it, Keys& key);

// `stored` is the record that this one replaces, if any. Its keys that this release does not know are kept.
std::string encode_record(const RunRecord& run, std::string_view stored = {});
std::string encode_record(const MachineRecord& machine);
std::string encode_record(const Member& member, std::string_view stored = {});
std::string encode_record(const Job& job);

std::string encode_dossier(const Dossier& dossier);
Dossier decode_dossier(std::string_view bytes);

Member decode_member(std::string_view bytes);
RunRecord decode_run(std::string_view bytes);
MachineRecord decode_machine(std::string_view bytes);

}  // namespace rrun
