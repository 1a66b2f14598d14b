#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/time.hpp"
#include "target/ec2/api/failure.hpp"
#include "target/ec2/api/profile.hpp"

namespace rrun::aws {

struct Credentials {
  std::string key_id;
  std::string secret_key;
  std::string session_token;
  Instant expires_at = kNever;
};

// No source of credentials is set up at all.
class NoCredentials : public CredentialsError {
 public:
  using CredentialsError::CredentialsError;
};

// Set on a controller that is an instance. It has no AWS CLI to ask, and no other credentials to try.
inline constexpr const char* kUseInstanceRole = "RRUN_USE_INSTANCE_ROLE";
inline bool uses_instance_role() { return environment_value(kUseInstanceRole).has_value(); }

// Follows the AWS CLI's chain. Keys and credential_process are read here; for roles, SSO and the rest it asks the CLI.
Credentials resolve_credentials(const Profile& profile, const std::string& region, const CancelCheck& cancel_check);

// What a credential_process has printed. No message quotes that, as it may hold keys.
Credentials parse_helper_output(const std::string& output, const std::string& helper);

// Whether the chain ends at keys in the environment.
bool uses_environment_keys(const Profile& profile);

}  // namespace rrun::aws
