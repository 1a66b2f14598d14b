#include "request/placeholders.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "job/payload.hpp"
#include "job/shell_outline.hpp"

namespace rrun {
namespace {

bool is_name_character(char c) { return is_plain({&c, 1}, "_"); }

// `text_for` is asked in order, and told where in the result its answer will stand.
template <class TextFor>
std::string replace_each(std::string_view text, const std::vector<Placeholder>& placeholders, const TextFor& text_for) {
  std::string result;
  std::size_t copied = 0;
  for (const Placeholder& placeholder : placeholders) {
    result += text.substr(copied, placeholder.at - copied);
    result += text_for(placeholder, result.size());
    copied = placeholder.end();
    refuse_oversized("with the values of the matrix it", result.size());
  }
  return result.append(text.substr(copied));
}

// Whether the value means the same to a shell, in any quotes, as it does to us. That keeps most commands readable.
bool can_be_pasted(std::string_view script, const Placeholder& placeholder) {
  const std::string_view before = script.substr(0, placeholder.at);
  const std::string_view after = script.substr(placeholder.end());
  const auto other = std::find_if_not(before.rbegin(), before.rend(), is_name_character);
  const bool lengthens_name = other != before.rend() && *other == '$';  // $x{v}
  const bool names_descriptor = before.ends_with(' ') && (after.starts_with('>') || after.starts_with('<')) &&
                                placeholder.value.find_first_not_of("0123456789") == std::string_view::npos;
  return is_plain(placeholder.value, "._-+/:,@%") && !lengthens_name && !names_descriptor;
}

[[noreturn]] void refuse_value(const Placeholder& placeholder, Quoting quoting) {
  const char* place = quoting == Quoting::kCode         ? "in a line that a further shell reads"
                      : quoting == Quoting::kArithmetic ? "in arithmetic"
                      : quoting == Quoting::kVerbatim   ? "in this here-document"
                                                        : "at that place of the script";
  throw Error(
      fmt::format("{{{}}} is {}, which would not stay text {}", placeholder.name, in_quotes(placeholder.value), place),
      fmt::format(R"(Pass it in a variable: add --env 'VALUE={{{}}}', and write "$VALUE" there.)", placeholder.name));
}

// Any other value goes into a variable, which a shell never reads as syntax. The script sets that itself, since sudo
// and env -i would drop one from outside.
class ScriptFiller {
 public:
  ScriptFiller(std::string_view script, const Variables& values)
      : script_(script), placeholders_(find_placeholders(script, values)) {}

  std::string fill() {
    if (placeholders_.empty()) return std::string(script_);
    std::vector<std::size_t> places;
    const std::string harmless = replace_each(script_, placeholders_, [&](const Placeholder& each, std::size_t at) {
      places.push_back(at);
      return can_be_pasted(script_, each) && !is_whole_line(each) ? each.value : "%";
    });
    outline_ = outline_of(harmless);
    auto place = places.begin();
    const std::string body = replace_each(script_, placeholders_, [&](const Placeholder& each, std::size_t /*at*/) {
      return text_for(each, outline_.quoting[*place++]);
    });
    std::string assignments;
    for (const auto& [name, value] : variables_) assignments += fmt::format("export {}={}; ", name, shell_quote(value));
    return assignments + body;
  }

 private:
  std::string text_for(const Placeholder& placeholder, Quoting quoting) {
    const std::string_view value = placeholder.value;
    const bool is_delimiter = is_whole_line(placeholder) && outline_.delimiters.contains(value);
    if (can_be_pasted(script_, placeholder) && !is_delimiter) return std::string(value);
    switch (quoting) {
      case Quoting::kBare: return fmt::format(R"("{}")", variable_for(placeholder));
      case Quoting::kSingle: return fmt::format(R"('"{}"')", variable_for(placeholder));
      case Quoting::kDouble: return variable_for(placeholder);
      case Quoting::kComment: return fmt::format("{{{}}}", placeholder.name);
      case Quoting::kVerbatim:  // nothing expands here, and only lines and their leading tabs mean anything
        if (!is_delimiter && !contains(value, "\n") && !value.starts_with('\t')) return std::string(value);
        [[fallthrough]];
      default: refuse_value(placeholder, quoting);
    }
  }

  [[nodiscard]] bool is_whole_line(const Placeholder& placeholder) const {
    const std::string_view before = script_.substr(0, placeholder.at);
    return (before.ends_with('\n') || before.ends_with('\t')) && script_.substr(placeholder.end()).starts_with('\n');
  }

  std::string variable_for(const Placeholder& placeholder) {
    const std::string name = fmt::format("RRUN_MATRIX_{}", placeholder.name);
    variables_.try_emplace(name, placeholder.value);
    return fmt::format("${{{}}}", name);
  }

  std::string_view script_;
  std::vector<Placeholder> placeholders_;
  ShellOutline outline_;
  Variables variables_;
};

}  // namespace

std::vector<Placeholder> find_placeholders(std::string_view text, const Variables& values) {
  std::vector<Placeholder> found;
  for (auto at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    std::size_t end = at + 1;
    while (end < text.size() && is_name_character(text[end])) ++end;
    if (!text.substr(end).starts_with('}') || text.substr(0, at).ends_with('$')) continue;
    const auto value = values.find(std::string(text.substr(at + 1, end - at - 1)));
    if (value != values.end()) found.push_back({at, value->first, value->second});
  }
  return found;
}

std::string fill_placeholders(std::string_view text, const Variables& values, Reading reading) {
  if (reading == Reading::kScript) return ScriptFiller(text, values).fill();
  return replace_each(text, find_placeholders(text, values), [&](const Placeholder& each, std::size_t /*at*/) {
    if (reading == Reading::kCode && !can_be_pasted(text, each)) refuse_value(each, Quoting::kCode);
    return each.value;
  });
}

}  // namespace rrun
