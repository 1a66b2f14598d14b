#include "job/env_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "job/values.hpp"

namespace rrun {
namespace {

class EnvFileReader {
 public:
  EnvFileReader(std::string_view text, std::string name) : text_(text), rest_(text), name_(std::move(name)) {}

  Variables read(const Variables& outside) {
    Variables variables;
    for (skip(" \t\n"); !rest_.empty(); skip(" \t\n")) {
      entry_start_ = text_.size() - rest_.size();
      if (!rest_.starts_with('#')) read_entry(variables, outside);
      take_until("\n");
    }
    return variables;
  }

 private:
  void read_entry(Variables& variables, const Variables& outside) {
    if (rest_.starts_with("export ") || rest_.starts_with("export\t")) take_until(" \t");
    skip(" \t");
    const std::string name(take_until("= \t\n"));
    skip(" \t");
    const bool has_value = rest_.starts_with('=');
    if (!checked::is_variable_name(name) || !(has_value || (at_line_end() && outside.contains(name)))) {
      fail("expected NAME=VALUE", "Mend the line, or start it with # to make it a comment.");
    }
    if (has_value) rest_.remove_prefix(1);
    variables[name] = has_value ? read_value() : outside.at(name);
  }

  std::string read_value() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    if (!trim(line).starts_with('"') && !trim(line).starts_with('\'')) {
      return std::string(trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
    }
    skip(" \t");
    std::string value = read_quoted();
    skip(" \t");
    if (!at_line_end()) fail("text follows the closing quote", "Put the whole value inside the quotes.");
    return value;
  }

  std::string read_quoted() {
    constexpr std::string_view kEscapes = "nrt\"\\$`";
    constexpr std::string_view kMeanings = "\n\r\t\"\\$`";
    const char quote = rest_.front();
    std::string value;
    for (rest_.remove_prefix(1); !rest_.starts_with(quote); rest_.remove_prefix(1)) {
      if (rest_.empty()) fail("the quote is never closed", "Close the quote.");
      const bool backslash = quote == '"' && rest_.size() > 1 && rest_[0] == '\\';
      const auto escape = backslash ? kEscapes.find(rest_[1]) : std::string_view::npos;
      if (escape != std::string_view::npos) rest_.remove_prefix(1);
      value += escape != std::string_view::npos ? kMeanings[escape] : rest_[0];
    }
    rest_.remove_prefix(1);
    return value;
  }

  [[nodiscard]] bool at_line_end() const { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '#'; }

  void skip(std::string_view any_of) { rest_.remove_prefix(std::min(rest_.find_first_not_of(any_of), rest_.size())); }

  std::string_view take_until(std::string_view any_of) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(any_of));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[noreturn]] void fail(std::string_view problem, std::string cure) const {
    const auto line = std::ranges::count(text_.substr(0, entry_start_), '\n') + 1;
    throw Error(fmt::format("{}:{}: {}", name_, line, problem), std::move(cure));
  }

  std::string_view text_;
  std::string_view rest_;
  std::string name_;
  std::size_t entry_start_ = 0;
};

}  // namespace

Variables parse_env_file(std::string_view text, const std::string& name, const Variables& outside) {
  return EnvFileReader(text, name).read(outside);
}

}  // namespace rrun
