#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace rrun {

// The one way that anything fails: `what()` says what failed and why, `cure()` what to do about it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string cure = {})
      : std::runtime_error(message), cure_(std::move(cure)) {}

  [[nodiscard]] const std::string& cure() const { return cure_; }

 private:
  std::string cure_;
};

// Unwinds work that the user cancelled. Not an `Error`, so code that tolerates errors lets it through.
class Cancelled : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

// Throws "cannot ACTION SUBJECT: reason" for the current errno.
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject = {});

// Any exception as an `Error`, for the places that report instead of passing it on.
Error as_error(const std::exception& exception);

}  // namespace rrun
