#pragma once

// What the vendors' parsers share.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/device.hpp"

namespace rrun {

// Rows by column name, without the unit in brackets. Values that stand for "missing" are empty.
using CsvRow = std::map<std::string, std::string>;
std::vector<CsvRow> parse_tool_csv(std::string_view output);

// The number that a value such as "768 MiB" starts with.
std::optional<int> leading_number(std::string_view text);
std::string leading_version(std::string_view text);

// The words in a row of a table for people, whose columns have bars between them.
Words cells_of(std::string_view line);

// For a tool whose folder a command over SSH does not have in its PATH.
AskTool also_in(const std::string& folder, const AskTool& ask);
inline constexpr const char* kWslFolder = "/usr/lib/wsl/lib";
inline constexpr const char* kNeuronFolder = "/opt/aws/neuron/bin";
inline constexpr const char* kRocmFolder = "/opt/rocm/bin";

// An inventory with no devices, and with a fault unless the tool is simply not installed.
Inventory failed_survey(const Finished& tool);

std::string comma_list(const Devices& devices, const std::function<int(const Device&)>& number);

}  // namespace rrun
