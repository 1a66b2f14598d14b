#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "text/table.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun::cli {

// Whoever read our output has left, as `head` does.
class ReaderGone : public std::exception {};

// A reader that is slow does not keep `cancel_check` from being called.
void write_stream(int fd, std::string_view bytes, const CancelCheck& cancel_check);

void print(std::string_view text);
void print_to_stderr(std::string_view text);

}  // namespace rrun::cli
