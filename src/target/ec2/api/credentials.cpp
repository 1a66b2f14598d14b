#include "target/ec2/api/credentials.hpp"

#include "base/codec.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "http/http.hpp"
#include "text/encodings.hpp"

namespace rrun::aws {
namespace {

constexpr Seconds kHelperTimeLimit = 2min;

Credentials from_keys(const Section& keys, const std::string& place) {
  const std::string secret = value_in(keys, "aws_secret_access_key");
  if (secret.empty()) {
    throw CredentialsError(fmt::format("{} has an AWS access key id but no secret access key", place),
                           "Add the secret key.");
  }
  const std::string token = value_in(keys, "aws_security_token");  // the older name wins in the CLI too
  return {value_in(keys, "aws_access_key_id"), secret, token.empty() ? value_in(keys, "aws_session_token") : token};
}

Credentials from_environment() {
  Section keys;
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"})
    keys[to_lower(name)] = trim(environment_value(name).value_or(""));
  return from_keys(keys, "the environment");
}

Credentials from_process(const Profile& profile, const CancelCheck& cancel_check) {
  const std::string helper = fmt::format("the credential_process of profile {}", in_quotes(profile.name));
  const Finished run = run_to_end({shell_split(profile.value("credential_process"))}, kHelperTimeLimit, cancel_check);
  if (!run.ok()) {
    throw CredentialsError(fmt::format("{} failed with status {}: {}", helper, run.status, last_lines(run.errors, 3)),
                           "Run it by hand to see why.");
  }
  return parse_helper_output(run.output, helper);
}

bool needs_cli(const Profile& profile) {
  return !profile.value("role_arn").empty() || environment_value("AWS_WEB_IDENTITY_TOKEN_FILE") ||
         !profile.value("sso_role_name").empty() || !profile.value("sso_account_id").empty();
}

Credentials from_cli(const Profile& profile, const std::string& region, const CancelCheck& cancel_check) {
  Words words = {"aws", "configure", "export-credentials", "--format", "process", "--region", region};
  if (profile.named_by_flag) words.push_back("--profile=" + profile.name);
  const Finished run = run_to_end({words}, kHelperTimeLimit, cancel_check);
  if (run.ok()) return parse_helper_output(run.output, "aws configure export-credentials");
  if (!needs_cli(profile) && profile.value("login_session").empty()) {
    throw NoCredentials("no AWS credentials were found",
                        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, run `aws configure`, or name a --profile.");
  }
  if (run.status == 127 || contains(to_lower(run.errors), "invalid choice")) {
    throw CredentialsError(
        fmt::format("profile {} uses a role or a login, which rrun resolves through the AWS CLI version 2",
                    in_quotes(profile.name)),
        "Install that version, so that `aws configure export-credentials` works.");
  }
  throw CredentialsError(
      fmt::format("the AWS CLI has no credentials for profile {}: {}", in_quotes(profile.name),
                  last_lines(run.errors, 3)),
      fmt::format("If the login has expired: aws sso login --profile {}", shell_quote(profile.name)));
}

Credentials from_instance_role(const CancelCheck& cancel_check) {
  std::string service = environment_value("AWS_EC2_METADATA_SERVICE_ENDPOINT").value_or("http://169.254.169.254");
  if (service.ends_with('/')) service.pop_back();
  Http http;
  const auto ask = [&](const std::string& method, const std::string& path, const std::string& header) {
    const HttpResponse response = http.perform(
        {.url = service + "/latest/" + path, .headers = {header}, .direct_ipv4 = true, .timeout = 5s, .method = method},
        cancel_check);
    if (response.status == 200) return std::string(trim(response.body));
    throw Error(fmt::format("the controller cannot get the keys of its role: {}", in_quotes(response.body)),
                "`rrun setup aws` makes that role.", Error::Kind::kPassing);
  };
  const std::string token =
      "X-aws-ec2-metadata-token: " + ask("PUT", "api/token", "X-aws-ec2-metadata-token-ttl-seconds: 60");
  const std::string roles = "meta-data/iam/security-credentials/";
  const Json keys = parse_json(ask("", roles + ask("", roles, token), token));
  return {text_in(keys, "AccessKeyId"), text_in(keys, "SecretAccessKey"), text_in(keys, "Token"),
          parse_iso8601(text_in(keys, "Expiration")).value_or(kNever)};
}

}  // namespace

Credentials parse_helper_output(const std::string& output, const std::string& helper) {
  const Json reply = parse_json(output);
  const auto text = [&](const char* key) { return text_in(reply, key); };
  if (!reply.contains("Version") || reply["Version"] != 1 || text("AccessKeyId").empty() ||
      text("SecretAccessKey").empty()) {
    throw CredentialsError(fmt::format("{} printed no credentials", helper),
                           "It must print JSON with Version 1, AccessKeyId and SecretAccessKey.");
  }
  return {text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"),
          parse_iso8601(text("Expiration")).value_or(kNever)};
}

bool uses_environment_keys(const Profile& profile) {
  return !profile.named_by_flag && environment_value("AWS_ACCESS_KEY_ID");
}

Credentials resolve_credentials(const Profile& profile, const std::string& region, const CancelCheck& cancel_check) {
  const std::string place = "profile " + in_quotes(profile.name);
  if (uses_instance_role()) return from_instance_role(cancel_check);
  if (uses_environment_keys(profile)) return from_environment();
  if (needs_cli(profile)) return from_cli(profile, region, cancel_check);
  if (profile.credentials.contains("aws_access_key_id")) return from_keys(profile.credentials, place);
  if (!profile.value("login_session").empty()) return from_cli(profile, region, cancel_check);
  if (!profile.value("credential_process").empty()) return from_process(profile, cancel_check);
  if (profile.config.contains("aws_access_key_id")) return from_keys(profile.config, place);
  return from_cli(profile, region, cancel_check);  // a container's or an instance's role
}

}  // namespace rrun::aws
