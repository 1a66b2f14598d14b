#include "text/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace rrun {
namespace {

// What cannot be converted is left out.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = ::iconv_open("UTF-8//IGNORE", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) throw_errno("read UTF-16");
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  text.resize(text.size() - out_left);
  return text;
}

constexpr std::array<std::string_view, 9> kBlanks = {" ",      "\t",     "\f",     "\v",    "\u00a0",
                                                     "\u2003", "\u2009", "\u202f", "\u3000"};

}  // namespace

std::string normalise_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string text(bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  while (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.ends_with('\x1a')) text.pop_back();  // the end-of-file mark of DOS tools
  return replace_all(replace_all(replace_all(text, "\r\r\n", "\n"), "\r\n", "\n"), "\r", "\n");
}

std::string read_text_file(const std::filesystem::path& path) {
  std::string text = normalise_text(read_file(path, kMaxTextFileSize));
  if (contains(text, {"\0", 1})) {
    throw Error(fmt::format("{} is not a text file: it holds NUL bytes", printable(path.native())),
                "Save it as UTF-8.");
  }
  return text;
}

std::string_view skip_blanks(std::string_view text) {
  for (;;) {
    const auto* blank = std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.starts_with(each); });
    if (blank == kBlanks.end()) return text;
    text.remove_prefix(blank->size());
  }
}

std::string_view trim_blanks(std::string_view text) {
  for (text = skip_blanks(text);;) {
    const auto* blank = std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.ends_with(each); });
    if (blank == kBlanks.end()) return text;
    text.remove_suffix(blank->size());
  }
}

}  // namespace rrun
