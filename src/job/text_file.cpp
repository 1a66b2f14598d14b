#include "job/text_file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace rrun {
namespace {

void append_utf8(std::string& text, char32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const unsigned lead = more == 0 ? 0 : 0xff00U >> (more + 1);
  text += static_cast<char>(lead | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
}

std::string from_utf16(std::string_view bytes, std::size_t high_byte) {
  std::string text;
  char32_t surrogate = 0;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const char32_t unit = static_cast<char32_t>(static_cast<unsigned char>(bytes[high_byte])) << 8U |
                          static_cast<unsigned char>(bytes[1 - high_byte]);
    if (unit >= 0xd800 && unit < 0xdc00) {
      surrogate = unit;
      continue;
    }
    append_utf8(text, surrogate == 0 ? unit : 0x10000 + ((surrogate & 0x3ffU) << 10U | (unit & 0x3ffU)));
    surrogate = 0;
  }
  return text;
}

}  // namespace

std::string normalise_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string text = bytes.starts_with("\xff\xfe")   ? from_utf16(bytes, 1)
                     : bytes.starts_with("\xfe\xff") ? from_utf16(bytes, 0)
                                                     : std::string(bytes);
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

}  // namespace rrun
