#include "target/kube/objects.hpp"

#include "base/units.hpp"

namespace rrun::kube {
namespace {

const Json kNothing;

// `indent` goes before all lines but the first.
std::string yaml_of(const Json& value, const std::string& indent) {
  if (value.is_primitive() || value.empty()) {
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    const bool is_word = is_plain(text, "./-_") && std::isalpha(text.front()) != 0 &&
                         !is_one_of(to_lower(text), {"true", "false", "null", "yes", "no", "on", "off", "y", "n"});
    return is_word ? text : to_json_text(value);
  }
  Words lines;
  for (const auto& [key, item] : value.items()) {
    const bool is_block = item.is_structured() && !item.empty();
    const std::string head = value.is_array() ? "- "
                             : is_block       ? fmt::format("{}:\n  {}", key, indent)
                                              : fmt::format("{}: ", key);
    lines.push_back(fmt::format("{}{}", head, yaml_of(item, indent + "  ")));
  }
  return join(lines, "\n" + indent);
}

}  // namespace

const Json& field(const Json& object, std::string_view path) {
  const Json::json_pointer pointer("/" + std::string(path));
  return object.contains(pointer) ? object.at(pointer) : kNothing;
}

std::string text_at(const Json& object, std::string_view path) {
  const Json& value = field(object, path);
  return value.is_string() ? value.get<std::string>() : "";
}

const Json& find_in(const Json& list, const char* key, std::string_view value) {
  for (const Json& item : list) {
    if (text_at(item, key) == value) return item;
  }
  return kNothing;
}

const Json& condition(const Json& object, std::string_view type) {
  const Json& found = find_in(field(object, "status/conditions"), "type", type);
  return text_at(found, "status") == "True" ? found : kNothing;
}

double quantity(std::string_view text) {
  const auto end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view unit = text.substr(end);
  const auto power = unit.empty() ? std::string_view::npos : std::string_view("KMGTP").find(to_upper(unit).front());
  const double factor = unit == "m"                       ? 0.001
                        : power == std::string_view::npos ? 1
                                                          : std::pow(unit.ends_with('i') ? 1024 : 1000, power + 1);
  return parse_number(text.substr(0, end)).value_or(0) * factor;
}

std::string to_yaml(const Json& value) { return yaml_of(value, ""); }

}  // namespace rrun::kube
