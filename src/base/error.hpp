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
  enum class Kind {
    kLasting,
    kPassing,      // such as being throttled: the same may work later
    kOffline,      // the same, but nothing else is worth asking now either
    kCredentials,  // it may work once the user has logged in again
  };

  explicit Error(const std::string& message, std::string cure = {}, Kind kind = Kind::kLasting)
      : std::runtime_error(message), cure_(std::move(cure)), kind_(kind) {}

  [[nodiscard]] const std::string& cure() const { return cure_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool may_pass() const { return kind_ != Kind::kLasting; }

 private:
  std::string cure_;
  Kind kind_;
};

// No fault of the job's, so the run stays as it is until the user has seen to what this says.
class NeedsUser : public Error {
 public:
  using Error::Error;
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
