#include "accel/tool_output.hpp"

#include "base/units.hpp"

namespace rrun {

std::vector<CsvRow> parse_tool_csv(std::string_view output) {
  std::vector<CsvRow> rows;
  Words names;
  for (const std::string& line : split(output, '\n')) {
    const Words cells = split(line, ',');
    if (cells.size() < 2) continue;  // a blank line or a warning
    if (names.empty()) {
      for (const std::string& cell : cells) names.emplace_back(trim(cell.substr(0, cell.find('['))));
      continue;
    }
    CsvRow& row = rows.emplace_back();
    for (std::size_t i = 0; i < cells.size() && i < names.size(); ++i) {
      const std::string_view value = trim(cells[i]);
      row[names[i]] = value.starts_with('[') || value == "N/A" ? "" : value;
    }
  }
  return rows;
}

std::optional<int> leading_number(std::string_view text) {
  text = trim(text);
  const auto number = parse_number(text.substr(0, text.find_first_not_of("0123456789")));
  return number && *number < 1e9 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::string leading_version(std::string_view text) {
  const std::string_view version = text.substr(0, text.find_first_not_of("0123456789."));
  return contains(version, ".") ? std::string(version) : "";
}

Words cells_of(std::string_view line) {
  Words cells = split(replace_all(line, "|", " "), ' ');
  std::erase(cells, "");
  return cells;
}

AskTool also_in(const std::string& folder, const AskTool& ask) {
  return [folder, ask](Words tool) {
    Finished found = ask(tool);
    tool.front().insert(0, folder + "/");
    return found.status == 127 ? ask(tool) : found;
  };
}

Inventory failed_survey(const Finished& tool) {
  if (tool.status == 127) return {};
  const std::string said = last_lines(tool.output + "\n" + tool.errors, 2);
  return {.fault = said.empty() ? "no devices are listed" : said};
}

std::string comma_list(const Devices& devices, const std::function<int(const Device&)>& number) {
  return join(each_of(devices, [&](const Device& device) { return std::to_string(number(device)); }), ",");
}

}  // namespace rrun
