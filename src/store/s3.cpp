#include "store/s3.hpp"

#include <fmt/core.h>

#include "base/process.hpp"

namespace rrun {
namespace {

constexpr const char* kInstallAwsCli = R"(
export DEBIAN_FRONTEND=noninteractive
snap wait system seed.loaded && snap install aws-cli --classic && ln -sf /snap/bin/aws /usr/local/bin/aws && exit
if command -v apt-get; then
  apt-get update -qq && apt-get install -y -qq -o DPkg::Lock::Timeout=300 awscli
else
  dnf install -y -q awscli-2 || yum install -y -q awscli
fi)";

// The CLI has one exit status for all that can go wrong with a transfer.
Error::Kind kind_of_failure(const std::string& said) {
  if (contains_any(said, {"ExpiredToken", "has expired", "(400) when calling the HeadObject"}))
    return Error::Kind::kCredentials;
  const bool may_pass = contains_any(said, {"Could not connect", "timeout on endpoint", "Connection was closed",
                                            "SlowDown", "(500)", "(503)", "InternalError", "ServiceUnavailable"});
  return may_pass ? Error::Kind::kPassing : Error::Kind::kLasting;
}

}  // namespace

void run_s3(const Words& arguments, const std::string& action, const std::string& cure,
            const CancelCheck& cancel_check) {
  const Finished run = run_to_end({Words{"aws", "s3"} + arguments + Words{"--only-show-errors"}}, 24h, cancel_check);
  if (run.ok()) return;
  throw Error(fmt::format("cannot {}: {}", action, last_lines(run.errors, 2)),
              run.status == 127 ? "Install the AWS CLI version 2." : cure, kind_of_failure(run.errors));
}

std::optional<std::string> s3_object_version(const std::string& url, const CancelCheck& cancel_check) {
  const std::string place = url.substr(std::string_view("s3://").size());
  const auto slash = place.find('/');
  if (slash == std::string::npos) return std::nullopt;
  const Finished object = run_to_end({{"aws", "s3api", "head-object", "--bucket=" + place.substr(0, slash),
                                       "--key=" + place.substr(slash + 1), "--query=ETag", "--output=text"}},
                                     5min, cancel_check);
  return object.ok() ? std::optional(object.output) : std::nullopt;
}

void require_s3_client(bool may_install, const CancelCheck& cancel_check) {
  if (!is_installed("aws") && may_install)
    run_to_end({{"sudo", "-n", "sh", "-c", kInstallAwsCli}}, 15min, cancel_check);
  if (!is_installed("aws")) {
    throw Error("the machine has no `aws` command, which S3 transfers need",
                may_install ? "Installing it failed: use an --ami that has it." : "Install the AWS CLI there.");
  }
}

}  // namespace rrun
