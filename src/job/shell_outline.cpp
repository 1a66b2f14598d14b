#include "job/shell_outline.hpp"

#include <algorithm>
#include <utility>

#include "job/shell_command.hpp"
#include "job/values.hpp"

namespace rrun {
namespace {

constexpr int kDeepestExpansion = 32;
constexpr std::size_t kLongestExpansionKept = 32;  // enough to know $(command -v bash) for a shell

struct ScriptWord {
  std::size_t start = 0;
  std::size_t end = 0;
  std::string text;  // without its quotes
};

struct HereDocument {
  std::string delimiter;
  bool is_verbatim = false;
  bool strips_tabs = false;
  bool is_code = false;
};

struct SimpleCommand {
  std::vector<ScriptWord> words;
  std::vector<ScriptWord> here_strings;
  std::vector<HereDocument> documents;
};

bool comes_before_program(const ScriptWord& word) {
  const Assignment assignment = split_assignment(word.text);
  return (assignment.value && checked::is_variable_name(assignment.name)) ||
         is_one_of(word.text,
                   {"!", "{", "}", ")", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"});
}

class ScriptScanner {
 public:
  explicit ScriptScanner(std::string_view script) : text_(script), unclear_from_(script.size()) {
    outline_.quoting.resize(script.size(), Quoting::kUnclear);
  }

  ShellOutline scan() {
    read_commands(false);
    mark(unclear_from_, text_.size(), Quoting::kUnclear);
    return std::move(outline_);
  }

 private:
  void read_commands(bool in_parentheses) {
    SimpleCommand command;
    int open_cases = 0;  // their patterns end in a ')' that closes nothing
    while (!at_end()) {
      if (take(" ") || take("\t") || take("\\\n")) continue;
      if (sees("#")) {
        mark_until(text_.find('\n', at_), Quoting::kComment);
      } else if (sees("&>") || (sees_one_of("<>") && !sees("<(") && !sees(">("))) {
        read_redirection(command);
      } else if (!sees_one_of("\n;&|()")) {
        command.words.push_back(read_word());
      } else {
        finish(std::exchange(command, {}), open_cases);
        if (sees("(")) {
          read_group();
          command.words.push_back({at_, at_, ")"});
        } else if (take("\n")) {
          for (const HereDocument& document : std::exchange(waiting_, {})) read_document(document);
        } else if (text_[at_++] == ')' && in_parentheses && open_cases <= 0) {
          return;
        }
      }
    }
    finish(std::move(command), open_cases);
  }

  void finish(SimpleCommand command, int& open_cases) {
    const auto program = std::ranges::find_if_not(command.words, comes_before_program);
    Words words;
    for (auto word = program; word != command.words.end(); ++word) words.push_back(word->text);
    open_cases -= static_cast<int>(std::ranges::count(command.words.begin(), program, "esac", &ScriptWord::text));
    if (!words.empty() && words.front() == "case") ++open_cases;

    auto word = program;
    for (const Reading reading : readings_of(words)) {
      if (reading != Reading::kText) mark(word->start, word->end, Quoting::kCode);
      ++word;
    }
    const bool runs_input = may_run_its_input(words);
    for (const ScriptWord& input : command.here_strings) {
      if (runs_input) mark(input.start, input.end, Quoting::kCode);
    }
    for (HereDocument& document : command.documents) waiting_.emplace_back(std::move(document)).is_code = runs_input;
    if (command.words.empty() || in_document_) return;
    outline_.commands.push_back(std::move(words));
    outline_.end_of_last_word = command.words.back().end;
  }

  void read_redirection(SimpleCommand& command) {
    const bool names_descriptor = !command.words.empty() && command.words.back().end == at_ &&
                                  command.words.back().end - command.words.back().start == 1 &&
                                  contains("0123456789", command.words.back().text);
    if (names_descriptor) command.words.pop_back();
    take("&");
    const bool is_string = take("<<<");
    const bool is_document = !is_string && take("<<");
    const bool strips_tabs = is_document && take("-");
    if (!is_string && !is_document && !take(">>") && !take(">&") && !take("<&") && !take(">|") && !take("<>")) ++at_;
    while (sees_one_of(" \t")) ++at_;
    const ScriptWord target = read_word();
    if (is_string) command.here_strings.push_back(target);
    if (!is_document) return;
    mark(target.start, target.end, Quoting::kUnclear);
    outline_.delimiters.insert(target.text);
    command.documents.push_back({target.text, contains_any(since(target.start), {"'", "\"", "\\"}), strips_tabs});
  }

  void read_document(const HereDocument& document) {
    const std::size_t start = at_;
    for (bool is_continued = false; !at_end();) {
      const std::size_t end = at_;
      std::string_view line = text_.substr(at_, text_.find('\n', at_) - at_);
      at_ = std::min(at_ + line.size() + 1, text_.size());
      while (document.strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
      if (!is_continued && line == document.delimiter) return read_body(document, start, end);
      is_continued = !document.is_verbatim && (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    }
  }

  void read_body(const HereDocument& document, std::size_t start, std::size_t end) {
    if (document.is_code) return mark(start, end, Quoting::kCode);
    if (document.is_verbatim) return mark(start, end, Quoting::kVerbatim);
    const bool was_in_document = std::exchange(in_document_, true);
    within(start, end, [this] {
      for (std::string text; !at_end(); text.clear()) read_piece(Quoting::kDouble, text);
    });
    in_document_ = was_in_document;
  }

  ScriptWord read_word() {
    ScriptWord word{at_};
    if (sees("<(") || sees(">(")) {
      ++at_;
      read_group();
    }
    while (!at_end() && !sees_one_of(" \t\n;&|()<>")) read_piece(Quoting::kBare, word.text);
    word.end = at_;
    return word;
  }

  // One character, quotation or expansion.
  void read_piece(Quoting quoting, std::string& text) {
    const std::size_t start = at_;
    if (take("\\")) {
      if (!at_end() && !take("\n")) text += text_[at_++];
    } else if (quoting == Quoting::kBare && take("'")) {
      mark_until(text_.find('\'', at_), Quoting::kSingle);
      text += since(start + 1);
      take("'");
    } else if (quoting == Quoting::kBare && take("\"")) {
      while (!at_end() && !take("\"")) read_piece(Quoting::kDouble, text);
    } else if (sees_one_of("$`")) {
      nested([&] { read_expansion(quoting); });
      text += at_ - start <= kLongestExpansionKept ? since(start) : "$_";
    } else {
      outline_.quoting[at_] = quoting;
      text += text_[at_++];
    }
  }

  void read_expansion(Quoting around) {
    if (take("`")) return read_backticks();
    ++at_;
    if (sees("(")) {
      std::vector<HereDocument> outer = std::exchange(waiting_, {});  // these start after the outer line
      read_group();
      if (!waiting_.empty()) give_up(at_);
      waiting_ = std::move(outer);
    } else if (sees("[")) {
      read_arithmetic('[', ']');
    } else if (take("{")) {
      read_parameter(around);
    } else if (around == Quoting::kBare && take("'")) {
      skip_escaped_until('\'');
      take("'");
    } else {
      take("$");
    }
  }

  void read_group() {
    if (sees("((")) return read_arithmetic('(', ')');
    ++at_;
    nested([this] { read_commands(true); });
  }

  void read_arithmetic(char opener, char closer) {
    const std::size_t start = at_++;
    std::string text;
    for (int open = 1; open > 0 && !at_end(); read_piece(Quoting::kBare, text))
      open += static_cast<int>(text_[at_] == opener) - static_cast<int>(text_[at_] == closer);
    mark(start, at_, Quoting::kArithmetic);
  }

  // What follows an operator such as :- is a word. An index or an offset is arithmetic.
  void read_parameter(Quoting around) {
    const std::size_t start = at_;
    while (is_plain(text_.substr(at_, 1), "_@*")) ++at_;
    const bool has_word = at_ > start && (take(":") ? sees_one_of("-+=?") : sees_one_of("-+=?#%/"));
    const std::size_t operator_at = at_;
    for (std::string text; !at_end() && !take("}");) read_piece(Quoting::kBare, text);
    mark(start, has_word ? operator_at + 1 : at_, Quoting::kUnclear);
    if (around != Quoting::kBare && contains(since(start), "'")) give_up(start);  // a quote to bash, a letter to dash
  }

  // The shell takes backslashes out before it reads the command, and a pasted backtick would end it.
  void read_backticks() {
    const std::size_t start = at_;
    skip_escaped_until('`');
    within(start, at_, [this] { read_commands(false); });
    if (contains_any(since(start), {"\\", "<<"})) mark(start, at_, Quoting::kUnclear);
    take("`");
  }

  template <class Read>
  void nested(const Read& read) {
    if (++depth_ > kDeepestExpansion) {
      give_up(at_);
      at_ = text_.size();
    } else {
      read();
    }
    --depth_;
  }

  // Reads a part as if it were a script of its own.
  template <class Read>
  void within(std::size_t start, std::size_t end, const Read& read) {
    const std::string_view whole = std::exchange(text_, text_.substr(0, end));
    const std::size_t resume_at = std::exchange(at_, start);
    std::vector<HereDocument> outer = std::exchange(waiting_, {});
    read();
    waiting_ = std::move(outer);
    at_ = resume_at;
    text_ = whole;
  }

  void skip_escaped_until(char closer) {
    while (!at_end() && text_[at_] != closer) at_ = std::min(at_ + (sees("\\") ? 2 : 1), text_.size());
  }

  void mark(std::size_t start, std::size_t end, Quoting quoting) {
    for (std::size_t at = start; at < end; ++at) outline_.quoting[at] = quoting;
  }
  void mark_until(std::size_t end, Quoting quoting) {
    const std::size_t start = std::exchange(at_, std::min(end, text_.size()));
    mark(start, at_, quoting);
  }
  void give_up(std::size_t from) { unclear_from_ = std::min(unclear_from_, from); }

  [[nodiscard]] bool at_end() const { return at_ >= text_.size(); }
  [[nodiscard]] bool sees(std::string_view part) const { return text_.substr(at_).starts_with(part); }
  [[nodiscard]] bool sees_one_of(std::string_view any) const { return !at_end() && contains(any, {&text_[at_], 1}); }
  [[nodiscard]] std::string_view since(std::size_t start) const { return text_.substr(start, at_ - start); }
  bool take(std::string_view part) {
    const bool is_there = sees(part);
    if (is_there) at_ += part.size();
    return is_there;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t unclear_from_;
  int depth_ = 0;
  bool in_document_ = false;
  std::vector<HereDocument> waiting_;  // for the end of the line
  ShellOutline outline_;
};

}  // namespace

ShellOutline outline_of(std::string_view script) { return ScriptScanner(script).scan(); }

}  // namespace rrun
