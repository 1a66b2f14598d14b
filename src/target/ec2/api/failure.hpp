#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace rrun::aws {

enum class Reaction {
  kRetry,             // the same request again; it may or may not have taken effect
  kNextZone,          // no room here
  kNextRegion,        // quotas and VPCs are regional, so no other zone will do
  kRenewCredentials,  // once; then stop
  kStop,
};

// The code counts before the status: AWS answers 5xx both for throttling and for a full zone. Status 0 is no answer.
Reaction classify(std::string_view code, long status);

// An error that AWS gave, or the lack of any answer.
class Failure : public Error {
 public:
  Failure(const std::string& message, std::string cure, std::string code, Reaction reaction)
      : Error(message, std::move(cure), kind_of(message, code, reaction)),
        code_(std::move(code)),
        reaction_(reaction) {}

  [[nodiscard]] const std::string& code() const { return code_; }
  [[nodiscard]] Reaction reaction() const { return reaction_; }

  // AWS understood the request and turned it down, so it had no effect.
  [[nodiscard]] bool is_refusal() const {
    return reaction_ != Reaction::kRetry && reaction_ != Reaction::kRenewCredentials;
  }

  // A policy that goes by tags also denies what does not exist, yet or any more, since that has none.
  [[nodiscard]] bool is_denial() const { return code_ == "UnauthorizedOperation"; }

 private:
  static Kind kind_of(std::string_view message, std::string_view code, Reaction reaction);

  std::string code_;
  Reaction reaction_;
};

// No credentials could be had.
class CredentialsError : public Error {
 public:
  CredentialsError(const std::string& message, std::string cure)
      : Error(message, std::move(cure), Kind::kCredentials) {}
};

// Reads the error body of any service: EC2's XML, STS's XML, JSON, or a proxy's page. `action` is like
// "ec2:RunInstances".
Failure failure_from_reply(const std::string& action, const std::string& region, long status, const std::string& body);

}  // namespace rrun::aws
