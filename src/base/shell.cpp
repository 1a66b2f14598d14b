#include "base/shell.hpp"

#include "base/error.hpp"

namespace rrun {

std::string shell_quote(std::string_view text) {
  return is_plain(text, "_-./:=@%+,") ? std::string(text) : "'" + replace_all(text, "'", R"('\'')") + "'";
}

std::string shell_join(const Words& words) {
  Words safe;
  for (const std::string& word : words) safe.push_back(shell_quote(word));
  return join(safe, " ");
}

Words shell_split(std::string_view line) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && contains(" \t\r\n", {&c, 1})) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const std::string_view next = line.substr(at + 1, 1);
    if (c == '\\' && !next.empty() && (quote == 0 || (quote == '"' && contains("\"\\$`", next)))) {
      words.back() += line[++at];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) throw Error(fmt::format("a {} quote is never closed", quote), "Close the quote.");
  return words;
}

}  // namespace rrun
