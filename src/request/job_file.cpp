#include "request/job_file.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <bit>
#include <set>
#include <span>
#include <sstream>

#include "base/error.hpp"
#include "job/command.hpp"
#include "request/matrix.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

// Aliases can make a small file expand without end.
constexpr std::size_t kMostExpandedBytes = 8 * kMaxTextFileSize;
constexpr std::size_t kMostValues = 10'000;
constexpr std::size_t kMostNodesRead = 20 * kMostValues;  // keys and lines too, which need not become values

using MapEntries = std::vector<std::pair<YAML::Node, YAML::Node>>;

// Whether the parser has lost newlines at the end of `value`, whose quote `source` starts with. It keeps one at most.
bool has_lost_newlines(std::string_view source, std::string_view value) {
  if (!source.starts_with('"') && !source.starts_with('\'')) return false;
  const std::string_view escape = source[0] == '"' ? "\\" : "''";
  std::size_t end = 1;
  for (bool escaped = false; end < source.size(); end += escaped ? 2 : 1) {
    escaped = source.substr(end).starts_with(escape);
    if (!escaped && source[end] == source[0]) break;
  }
  const auto final_newlines = [](std::string_view text) {
    return std::ranges::count(text.substr(text.find_last_not_of(" \t\n") + 1), '\n');
  };
  return final_newlines(source.substr(0, end)) - 1 > final_newlines(value);
}

// Stops the parser as soon as nesting or the number of documents passes the limit, and where it would drop text.
class OutlineCheck : public YAML::EventHandler {
 public:
  explicit OutlineCheck(std::string_view text) : text_(text) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 8) throw YAML::ParserException(mark, "this is not one YAML document");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                const std::string& value) override {
    if (tag.size() > 1 && tag.starts_with('!')) throw YAML::ParserException(mark, "YAML would drop " + in_quotes(tag));
    if (has_lost_newlines(text_.substr(std::min(static_cast<std::size_t>(mark.pos), text_.size())), value))
      throw YAML::ParserException(mark, R"(a quoted value ends in blank lines; write them as \n in double quotes)");
    last_line_ = mark.line;
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {
    descend(mark);
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    descend(mark);
  }
  void OnMapEnd() override { --depth_; }

  [[nodiscard]] int last_line() const { return last_line_; }

 private:
  void descend(const YAML::Mark& mark) {
    if (++depth_ > kMaxJobFileNesting)
      throw YAML::ParserException(mark, fmt::format("nested deeper than the limit of {} levels", kMaxJobFileNesting));
  }

  std::string_view text_;
  int depth_ = 0;
  int documents_ = 0;
  int last_line_ = 0;
};

// For the escapes \_ and \N, which PyYAML writes for a no-break space and a NEL, the parser gives one byte of two.
std::string with_whole_characters(const std::string& scalar) {
  std::string text;
  int missing = 0;  // of the character that has begun
  for (const char byte : scalar) {
    if (missing <= 0 && (byte == '\xa0' || byte == '\x85')) text += '\xc2';
    const int leading_ones = std::countl_one(static_cast<unsigned char>(byte));
    missing = (leading_ones == 1 ? missing : leading_ones) - 1;
    text += byte;
  }
  return text;
}

class JobFileReader {
 public:
  JobFileReader(std::string text, std::string name, std::filesystem::path folder, bool is_config)
      : text_(std::move(text)), name_(std::move(name)), folder_(std::move(folder)), is_config_(is_config) {}

  Settings read() {
    bool seen_document = false;
    for (const YAML::Node& document : load()) {
      if (document.IsNull()) continue;
      if (std::exchange(seen_document, true)) fail(document, "a second document starts here", "Keep one job a file.");
      if (!document.IsMap()) fail(document, "expected lines of the form key: value", "`rrun init` writes an example.");
      for (const auto& [key, value] : entries_of(document, "-")) read_entry(key, value);
    }
    return std::move(settings_);
  }

 private:
  [[nodiscard]] std::vector<YAML::Node> load() const {
    if (const auto at = std::min(text_.find(":\u00a0"), text_.find("\n\u00a0")); at != std::string::npos) {
      const auto line = std::ranges::count(text_.substr(0, at + 1), '\n') + 1;
      throw Error(fmt::format("{}:{}: there is a no-break space, which YAML does not take for a space", name_, line),
                  "Type the spaces of that line again.");
    }
    OutlineCheck check(text_);
    try {
      // The parser misses an open quote if a newline ends the text, and takes all later keys for part of the value.
      std::istringstream stream(text_.substr(0, text_.find_last_not_of(" \t\n") + 1));
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(check)) continue;
      return YAML::LoadAll(text_);
    } catch (const YAML::Exception& error) {
      if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
        throw Error(fmt::format("{}:{}: a quote is never closed", name_, check.last_line() + 1),
                    "Close it, here or just below.");
      }
      throw Error(fmt::format("{}:{}: {}", name_, error.mark.line + 1, printable(error.msg)),
                  "Fix the YAML there: indent with spaces, not tabs, and put a value in quotes if it holds ': ' or "
                  "brackets, or starts with ! or *.");
    }
  }

  [[noreturn]] void fail(const YAML::Node& at, std::string_view problem, std::string cure) const {
    throw Error(fmt::format("{}:{}: {}", name_, at.Mark().line + 1, problem), std::move(cure));
  }

  void refuse_depth(const YAML::Node& at, int depth) const {
    if (depth <= kMaxJobFileNesting) return;
    fail(at, fmt::format("aliases are nested deeper than the limit of {} levels", kMaxJobFileNesting),
         "Let no alias stand inside its own anchor.");
  }

  // With those that `<<: *other` brings. The map's own win, and then the earlier.
  MapEntries entries_of(const YAML::Node& map, std::string_view same_as_underscore, int depth = 0) {
    refuse_depth(map, depth);
    const auto name_of = [&](const YAML::Node& key) {
      return replace_all(counted(key, scalar(key)), same_as_underscore, "_");
    };
    std::set<std::string> seen;
    MapEntries own;
    std::vector<YAML::Node> others;
    for (const auto& entry : map) {
      if (!seen.insert(name_of(entry.first)).second)
        fail(entry.first, fmt::format("{} is given twice", in_quotes(scalar(entry.first))), "Keep one of them.");
      if (entry.first.Tag() != "?" || scalar(entry.first) != "<<") {
        own.emplace_back(entry.first, entry.second);
      } else if (entry.second.IsSequence()) {
        for (const YAML::Node& other : entry.second) others.push_back(other);
      } else {
        others.push_back(entry.second);
      }
    }
    MapEntries entries;
    for (const YAML::Node& other : others) {
      if (!other.IsMap()) fail(other, "<< takes keys with values", "Write <<: *NAME, where &NAME marks such keys.");
      counted(other, "");
      for (const auto& entry : entries_of(other, same_as_underscore, depth + 1)) {
        if (seen.insert(name_of(entry.first)).second) entries.push_back(entry);
      }
    }
    return entries + own;
  }

  // The text as written. The parser drops that of null and ~, which are good words in a command.
  [[nodiscard]] std::string scalar(const YAML::Node& node, int depth = 0) const {
    if (node.IsScalar()) return has_short_escapes_ ? with_whole_characters(node.Scalar()) : node.Scalar();
    refuse_depth(node, depth);
    // To YAML a sweep's {lr} is a map.
    if (node.IsMap() && node.Style() == YAML::EmitterStyle::Flow && node.size() == 1 && node.begin()->second.IsNull())
      return "{" + scalar(node.begin()->first, depth + 1) + "}";
    if (!node.IsNull()) fail(node, "expected a single value here", "If it is text with ': ' or brackets, quote it.");
    const auto position = std::min(static_cast<std::size_t>(node.Mark().pos), text_.size());
    for (const std::string_view spelling : {"null", "Null", "NULL", "~"}) {
      if (text_.compare(position, spelling.size(), spelling) == 0) return std::string(spelling);
    }
    // Its mark is that of whatever comes next.
    Words lines = split(text_.substr(0, position), '\n');
    while (lines.size() > 1 && (trim(lines.back()).empty() || trim(lines.back()).starts_with('#'))) lines.pop_back();
    throw Error(fmt::format("{}:{}: a value is missing", name_, std::max<std::size_t>(lines.size(), 1)),
                "Write \"\" for empty text.");
  }

  [[noreturn]] void refuse_key(const YAML::Node& key_node) const {
    Words keys = is_config_ ? Words{"defaults", "targets"} : Words{std::string(kCommandKey)};
    if (stage_ == 0 && !is_config_) keys.emplace_back(kStagesKey);
    const Words meant = keys_meant_by(key_);
    fail(key_node, "unknown key " + in_quotes(scalar(key_node)),
         !meant.empty() ? fmt::format("Did you mean {}?", join(meant, " or "))
                        : suggest(key_, keys + each_of(all_options(), &Option::key),
                                  "`rrun launch --help` lists the options, which are also the keys."));
  }

  void read_entry(const YAML::Node& key_node, const YAML::Node& value) {
    key_ = replace_all(scalar(key_node), "-", "_");
    origin_ = fmt::format("{}:{}: {}", name_, key_node.Mark().line + 1, key_);
    if (is_config_ && target_.empty() && is_one_of(key_, {"defaults", "targets"})) return read_section(key_node, value);
    if (is_config_ && is_one_of(key_, {kCommandKey, kStagesKey, "matrix", "name", "source", "resume", "params"}))
      fail(key_node, fmt::format("{} is about one job, and cannot be a default", key_),
           "Move it to that job's rrun.yaml.");
    if (key_ == kStagesKey && stage_ == 0) return read_stages(value);
    const Option* option = find_option(key_);
    if (option == nullptr && key_ != kCommandKey) refuse_key(key_node);
    if (!value.IsNull()) read_value(option, value);
  }

  // The command has no option.
  void read_value(const Option* option, const YAML::Node& value) {
    if (option == nullptr && value.IsScalar()) key_ = kScriptKey;
    if (value.IsMap() && option != nullptr && option->shape == Option::Shape::kPairs) {
      for (const auto& [name, given] : entries_of(value, "_")) read_pair(name, given);
    } else if (value.IsSequence() && key_ == "matrix" && value.size() > 0 && value[0].IsMap()) {
      read_combinations(value);
    } else if (value.IsSequence() && key_ == "setup") {
      add(value, "");
      for (const YAML::Node& line : value) settings_.back().value += counted(line, scalar(line)) + "\n";
    } else if (value.IsSequence() && (option == nullptr || option->repeats())) {
      for (const YAML::Node& item : value) add(item, scalar(item));
    } else {
      add(value, scalar(value));
    }
  }

  void read_section(const YAML::Node& name, const YAML::Node& section) {
    if (section.IsNull()) return;
    if (!section.IsMap())
      fail(section, "expected lines of the form key: value", "Indent them below " + scalar(name) + ".");
    const bool has_targets = scalar(name) == "targets";
    for (const auto& [key, value] : entries_of(section, has_targets ? "_" : "-"))
      has_targets ? read_target(key, value) : read_entry(key, value);
  }

  void read_target(const YAML::Node& name, const YAML::Node& keys) {
    target_ = scalar(name);
    if (!is_plain(target_, "._-") || target_ == "local")
      fail(name, in_quotes(target_) + " cannot name a target",
           "Use letters, digits, '.', '_' and '-', and not `local`.");
    const std::size_t first = settings_.size();
    key_ = "on";
    origin_ = fmt::format("{}:{}: {}", name_, name.Mark().line + 1, target_);
    if (keys.IsScalar()) add(keys, scalar(keys));
    for (const auto& [key, value] : keys.IsMap() ? entries_of(keys, "-") : MapEntries()) read_entry(key, value);
    if (!has(std::span(settings_).subspan(first), "on", &Setting::key))
      fail(name, fmt::format("the target {} does not say where it is", target_),
           "Give it a key `on`, such as ssh://HOST.");
    target_.clear();
  }

  void read_stages(const YAML::Node& stages) {
    const std::string cure = "Write each stage as `- name: train`, with its other keys below.";
    if (!stages.IsNull() && !stages.IsSequence()) fail(stages, "stages must be a list", cure);
    for (const YAML::Node& stage : stages) {
      const MapEntries entries = stage.IsMap() ? entries_of(stage, "-") : MapEntries();
      const auto is_name = [this](const auto& entry) {
        return scalar(entry.first) == "name" && !entry.second.IsNull();
      };
      if (std::ranges::none_of(entries, is_name)) fail(stage, "a stage needs a name", cure);
      ++stage_;
      for (const auto& [key, value] : entries) read_entry(key, value);
    }
    stage_ = 0;
  }

  void read_combinations(const YAML::Node& list) {
    for (const YAML::Node& item : list) {
      if (!item.IsMap() || item.size() == 0)
        fail(item, "expected a combination of values", "Write each like {lr: 0.1, batch: 16}.");
      add(item, std::string(kNextCombination));
      for (const auto& [name, value] : entries_of(item, "_")) {
        if (contains(scalar(name), "="))
          fail(name, fmt::format("the name {} holds '='", in_quotes(scalar(name))), "Write NAME: VALUE.");
        if (value.IsSequence())
          fail(value, "a combination has one value for each name",
               "For all combinations, write `lr: [0.1, 0.2]` with no dash in front.");
        add(name, fmt::format("{}{}={}", kNextCombination, scalar(name), scalar(value)));
      }
    }
  }

  void read_pair(const YAML::Node& name_node, const YAML::Node& value) {
    const std::string name = scalar(name_node);
    if (contains(name, "="))
      fail(name_node, fmt::format("the name {} holds '='", in_quotes(name)), "Write NAME: VALUE.");
    if (key_ == "matrix" && value.IsSequence() && value.size() > 0) {  // one by one, so that a value may hold a comma
      add(name_node, "!" + name);
      for (const YAML::Node& item : value) add(item, name + "+=" + scalar(item));
      return;
    }
    if (key_ != "params") return add(name_node, value.IsNull() ? name : name + "=" + scalar(value));
    const std::string word = value.IsScalar() && value.Tag() == "?" ? to_lower(value.Scalar()) : "";  // "?": unquoted
    if (value.IsNull() || word == "false") return add(name_node, value.IsNull() ? "!" + name : false_param(name));
    if (value.IsSequence() && value.size() == 0) return add(name_node, empty_list_param(name));
    if (word == "true" || value.IsSequence()) add(name_node, name);
    if (value.IsSequence()) {
      for (const YAML::Node& item : value) add(item, name + "+=" + scalar(item));
    } else if (word != "true") {
      add(name_node, name + "=" + scalar(value));
    }
  }

  std::string counted(const YAML::Node& at, std::string value) {
    expanded_bytes_ += value.size();
    if (expanded_bytes_ > kMostExpandedBytes || settings_.size() > kMostValues || ++nodes_read_ > kMostNodesRead) {
      fail(at, fmt::format("more than the limit of {} values or {}", kMostValues, format_size(kMostExpandedBytes)),
           "Put long data in a file of the source folder.");
    }
    return value;
  }

  void add(const YAML::Node& at, std::string value) {
    settings_.push_back({key_, "", origin_, folder_, true, stage_, is_config_, target_});
    settings_.back().value = counted(at, std::move(value));
  }

  std::string text_;
  bool has_short_escapes_ = contains_any(text_, {R"(\_)", R"(\N)"});
  std::string name_;
  std::filesystem::path folder_;
  bool is_config_;
  std::string target_;
  std::string key_;
  std::string origin_;
  int stage_ = 0;
  Settings settings_;
  std::size_t expanded_bytes_ = 0;
  std::size_t nodes_read_ = 0;
};

}  // namespace

Settings parse_job_file(const std::string& text, const std::string& name, const std::filesystem::path& folder) {
  return JobFileReader(text, name, folder, false).read();
}

Settings parse_config_file(const std::string& text, const std::string& name, const std::filesystem::path& folder) {
  Settings settings = JobFileReader(text, name, folder, true).read();
  std::stable_partition(settings.begin(), settings.end(),
                        [](const Setting& setting) { return setting.target.empty(); });
  return settings;
}

}  // namespace rrun
