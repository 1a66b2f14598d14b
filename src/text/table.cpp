#include "text/table.hpp"

#include <utf8proc.h>

#include <algorithm>

#include "base/units.hpp"

namespace rrun {
namespace {

// In columns of a terminal, which shows a byte that is no UTF-8 as one mark.
std::size_t width_of(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    width += length > 0 ? utf8proc_charwidth(code) : 1;
    text.remove_prefix(length > 0 ? static_cast<std::size_t>(length) : 1);
  }
  return static_cast<std::size_t>(width);
}

std::string csv_cell(std::string text) {
  const std::string_view start = trim(text).substr(0, 1);
  if (is_one_of(start, {"=", "+", "-", "@"}) && !parse_number(text)) text.insert(0, "'");
  return contains_any(text, {",", ";", "\"", "\n", "\r", "\t"}) ? "\"" + replace_all(text, "\"", "\"\"") + "\"" : text;
}

}  // namespace

std::string format_table(const std::vector<Words>& rows) {
  std::vector<std::size_t> widths;
  for (const Words& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  std::string text;
  for (const Words& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      text.append(cell).append(i + 1 < row.size() ? std::string(widths[i] - width_of(cell) + 2, ' ') : "\n");
    }
  }
  return text;
}

std::string format_csv(const std::vector<Words>& rows) {
  std::string text;
  for (const Words& row : rows) text += join(each_of(row, csv_cell), ",") + "\r\n";
  return text;
}

}  // namespace rrun
