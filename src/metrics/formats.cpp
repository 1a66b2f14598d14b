#include "metrics/formats.hpp"

#include <cmath>

#include "base/codec.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"
#include "metrics/event_files.hpp"

namespace rrun {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Python's json module writes NaN and Infinity, which are not JSON. They become "NaN", since null means "not measured".
// The library itself skips a byte order mark and carriage returns.
Json parse_python_json(std::string_view text) {
  if (!contains_any(text, {"NaN", "Infinity"})) return parse_json(text);
  std::string json;
  json.reserve(text.size());
  bool in_string = false;
  while (!text.empty()) {
    const auto word_here = [&](std::string_view word) {
      return !in_string && text.starts_with(word) ? word.size() : 0;
    };
    const std::size_t word = word_here("NaN") + word_here("Infinity") + word_here("-Infinity");
    const std::size_t plain = in_string && text.front() == '\\' && text.size() > 1 ? 2 : 1;
    if (text.front() == '"') in_string = !in_string;
    json.append(word > 0 ? R"("NaN")" : text.substr(0, plain));
    text.remove_prefix(word > 0 ? word : plain);
  }
  return parse_json(json);
}

// Empty if the record has none.
std::string axis_of(const Json& record) {
  std::string axis;
  for (const auto& item : record.items()) {
    const auto rank = item.value().is_number() ? rank_as_axis(item.key()) : std::nullopt;
    if (rank && (axis.empty() || rank < rank_as_axis(axis))) axis = item.key();
  }
  return axis;
}

std::optional<double> number_in(const Json& value) {
  if (value == "NaN") return kNan;
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

void add_record(const Json& record, MetricSource& into) {
  if (!record.is_object()) return;
  const std::string axis = axis_of(record);
  const double at = axis.empty() ? static_cast<double>(++into.lines) : record[axis].get<double>();
  const auto add = [&](const std::string& name, const Json& value) {
    if (const auto number = number_in(value)) into.add(name, axis.empty() ? "line" : axis, {at, *number});
  };
  for (const auto& item : record.items()) {
    add(item.key(), item.value());
    if (!item.value().is_object()) continue;
    for (const auto& inner : item.value().items()) add(item.key() + "/" + inner.key(), inner.value());
  }
}

// Keras's History.history, which has a list for each metric.
void add_history(const Json& history, MetricSource& into) {
  if (!history.contains("loss") || !history["loss"].is_array()) return;
  for (const auto& item : history.items()) {
    if (!item.value().is_array() || item.value().size() != history["loss"].size()) continue;
    for (std::size_t epoch = 0; epoch < item.value().size(); ++epoch) {
      if (const auto number = number_in(item.value()[epoch]))
        into.add(item.key(), "epoch", {static_cast<double>(epoch), *number});
    }
  }
}

// Cuts the entries of log_history out of a trainer_state.json, so that only one is in memory at a time.
class HistoryCutter {
 public:
  void add(char byte, MetricSource& into) {
    const JsonNesting before = nesting_;
    nesting_.add(byte);
    if (nesting_.depth() == 1 && nesting_.in_string()) {
      if (!before.in_string()) key_.clear();
      if (before.in_string() && key_.size() <= kKey.size()) key_ += byte;
    }
    if (key_ != kKey || std::max(before.depth(), nesting_.depth()) < kEntryDepth) return;
    if (entry_.size() < kLargestRecord) entry_ += byte;  // one that is cut short is no JSON
    if (nesting_.depth() >= kEntryDepth) return;
    add_record(parse_python_json(entry_), into);
    entry_.clear();
  }

  [[nodiscard]] bool is_whole() const { return nesting_.depth() == 0 && !key_.empty(); }

 private:
  static constexpr std::string_view kKey = "log_history";
  static constexpr int kEntryDepth = 3;

  JsonNesting nesting_;
  std::string key_;  // the latest of the outermost object
  std::string entry_;
};

bool read_trainer_state(int file, MetricSource& into) {
  HistoryCutter cutter;
  for (std::string bytes; read_some(file, bytes, kMiB); bytes.clear()) {
    for (const char byte : bytes) cutter.add(byte, into);
  }
  return cutter.is_whole();
}

Words cells_of(std::string_view line, char separator) {
  Words cells(1);
  bool is_quoted = false;
  for (const char c : line) {
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (c == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  return each_of(cells, [](const std::string& cell) { return std::string(trim(cell)); });
}

void add_row(const FileLayout& layout, std::string_view line, MetricSource& into) {
  const Words cells = cells_of(line, layout.separator);
  const auto at = cells.size() == layout.columns.size() ? parse_number(cells[layout.axis]) : std::nullopt;
  for (std::size_t column = 0; at && column < cells.size(); ++column) {
    std::optional<double> value = parse_number(cells[column]);
    if (!value && is_one_of(to_lower(cells[column]), {"nan", "inf", "-inf"})) value = kNan;
    if (value) into.add(layout.columns[column], layout.columns[layout.axis], {*at, *value});
  }
}

std::optional<FileLayout> layout_of_table(std::string_view header, Promise promise) {
  if (header.starts_with("\xef\xbb\xbf")) header.remove_prefix(3);
  for (const char separator : {',', ';', '\t'}) {
    const Words columns = each_of(cells_of(header, separator), [](const std::string& name) {
      return rank_as_axis(to_lower(name)) ? to_lower(name) : name;
    });
    const auto axis = std::ranges::min_element(
        columns, {}, [](auto& name) { return rank_as_axis(name).value_or(std::string::npos); });
    // Data has columns called step too. Keras, whose users choose the name, always begins with the epoch.
    if (columns.size() > 1 && rank_as_axis(*axis) && (promise == Promise::kLikely || columns.front() == "epoch"))
      return FileLayout{MetricFormat::kCsv, separator, columns, static_cast<std::size_t>(axis - columns.begin())};
  }
  return std::nullopt;
}

}  // namespace

Promise promise_of(std::string_view name) {
  if (contains(name, ".tfevents.") || whole_format_of(name) || is_one_of(name, {"log.txt", "scalars.json"}))
    return Promise::kLikely;
  const std::string_view ending = name.substr(name.rfind('.') + 1);
  if (!is_one_of(ending, {"csv", "tsv", "jsonl", "ndjson", "log"}) || ending == name) return Promise::kNone;
  if (contains_any(to_lower(name), {"metric", "log", "hist", "training", "progress", "scalar"}))
    return Promise::kLikely;
  return ending == "csv" ? Promise::kPossible : Promise::kNone;
}

std::optional<MetricFormat> whole_format_of(std::string_view name) {
  if (name == "trainer_state.json") return MetricFormat::kTrainerState;
  if (name == "all_results.json") return MetricFormat::kSummary;
  return name == "metrics.json" ? std::optional(MetricFormat::kObject) : std::nullopt;
}

bool read_whole_file(int file, MetricSource& into) {
  if (into.format == MetricFormat::kTrainerState) return read_trainer_state(file, into);
  const Json content = parse_python_json(read_at(file, 0, std::min(size_of(file), 4 * kMiB)));
  if (content.is_array()) {
    for (const Json& record : content) add_record(record, into);
  }
  add_record(content, into);
  add_history(content, into);
  return !content.is_discarded();
}

std::optional<FileLayout> layout_of(std::string_view name, std::string_view head) {
  if (contains(name, ".tfevents.")) return FileLayout{MetricFormat::kTensorBoard};
  if (name == "metrics.jsonl") return FileLayout{MetricFormat::kLines};
  const std::string_view line = head.substr(0, head.find('\n'));
  const Json record = parse_python_json(line);
  if (!record.is_object()) return line == head ? std::nullopt : layout_of_table(line, promise_of(name));
  // Detectron2 has a record on each line of its metrics.json.
  if (name == "metrics.json")
    return trim(head) == trim(line) ? std::nullopt : std::optional(FileLayout{MetricFormat::kObject});
  // The first line may hold the settings.
  const auto has_axis = [](const std::string& each) {
    const Json parsed = parse_python_json(each);
    return parsed.is_object() && !axis_of(parsed).empty();
  };
  if (whole_format_of(name) || (!contains(name, "metric") && std::ranges::none_of(split(head, '\n'), has_axis)))
    return std::nullopt;
  return FileLayout{MetricFormat::kOtherLines};
}

std::uint64_t read_records(const FileLayout& layout, std::string_view bytes, std::uint64_t left, MetricSource& into) {
  if (layout.format == MetricFormat::kTensorBoard) return read_events(bytes, left, into);
  const bool is_table = layout.format == MetricFormat::kCsv;
  std::size_t taken = 0;
  for (std::size_t end = 0; (end = bytes.find('\n', taken)) != std::string_view::npos; taken = end + 1) {
    const std::string_view line = bytes.substr(taken, end - taken);
    if (line.size() > kLargestRecord) continue;
    is_table ? add_row(layout, line, into) : add_record(parse_python_json(line), into);
  }
  const std::string_view rest = bytes.substr(taken);
  if (rest.size() > kLargestRecord) return bytes.size();
  // An object shows that it is whole, with or without its newline.
  const Json last = is_table || bytes.size() < left ? Json() : parse_python_json(rest);
  add_record(last, into);
  return last.is_object() ? bytes.size() : taken;
}

}  // namespace rrun
