#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rrun {

using Words = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

// Whether `text` is not empty and holds only ASCII letters, digits and characters of `extra`.
bool is_plain(std::string_view text, std::string_view extra);

// With `stand_in` for each byte that is not an ASCII letter, a digit or one of "._-".
std::string made_plain(std::string text, char stand_in);
std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string replace_all(std::string_view text, std::string_view old_part, std::string_view new_part);
std::string join(const Words& words, std::string_view separator);

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

template <class Item>
std::vector<Item> operator+(std::vector<Item> items, const std::vector<Item>& more) {
  append(items, more);
  return items;
}

// What a function or a member gives for each of `items`.
template <class Items, class Get>
auto each_of(const Items& items, Get get) {
  std::vector<std::decay_t<std::invoke_result_t<Get, const typename Items::value_type&>>> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(std::invoke(get, item));
  return all;
}

template <class Item, class IsWanted>
std::vector<Item> those_of(std::vector<Item> items, IsWanted is_wanted) {
  std::erase_if(items, std::not_fn(is_wanted));
  return items;
}

// Whether `value` is one of `items`, or what `get` gives for one.
template <class Items, class Value, class Get = std::identity>
bool has(const Items& items, const Value& value, Get get = {}) {
  return std::ranges::find(items, value, get) != items.end();
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (!has(items, item)) items.push_back(item);
}

// Empty if the key is missing.
std::string value_in(const std::map<std::string, std::string>& pairs, const std::string& key);

// The parts between separators; a separator at the very end starts no further part.
Words split(std::string_view text, char separator);

// NAME=VALUE, cut at the first '='.
struct Assignment {
  std::string name;
  std::optional<std::string> value;
};
Assignment split_assignment(std::string_view text);

// "1 file", "2 files".
std::string count_of(std::size_t count, std::string_view noun);

// The last `count` lines of a program's output, safe to print.
std::string last_lines(std::string_view output, std::size_t count);

// Escapes control characters, so that text from elsewhere cannot drive the terminal.
std::string printable(std::string_view text);

// A user's value for a message: printable, in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// "Did you mean NAME?" for the candidate that `typed` most resembles, or `otherwise` if none is near.
std::string suggest(std::string_view typed, const Words& candidates, std::string otherwise);

// One word that a POSIX shell reads back as exactly `text`.
std::string shell_quote(std::string_view text);
std::string shell_join(const Words& words);

// Splits at white space, honouring quotes and backslashes. Nothing is expanded.
Words shell_split(std::string_view line);

}  // namespace rrun
