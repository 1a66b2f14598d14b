#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "base/process.hpp"
#include "job/job.hpp"

namespace rrun {

// On an SSH host: logging in takes as long as listing and capturing a folder, so it begins first.
struct EarlyLogin {
  PipedChild shell;     // whoever uses it takes its pipes
  std::string kept_by;  // the run whose kept connection carries it, if any
};

// The part of a job that may hold secrets. It travels through pipes and is never written to a disk.
struct Payload {
  Words command;
  std::string setup;
  Variables variables;
  Words docker_args;
  Words notify;
  std::shared_ptr<EarlyLogin> login;
};

// Reads the env file and the secrets. Fails for a job that `without_tokens` changed, or if one is missing.
Payload resolve_payload(const Job& job, const Variables& environment);

// Of a payload's variables, all are that --env has not spelled out.
bool is_secret(const Job& job, const std::string& name, const std::string& value);

// Fails if an argument or a variable of `size` bytes is more than Linux takes.
void refuse_oversized(std::string_view what, std::size_t size);

// From the environment; HF_TOKEN also from where the Hugging Face Hub's login keeps it.
std::optional<std::string> secret_value(const std::string& name, const Variables& environment);

// Replaces what looks like an access token (hf_..., ghp_..., AKIA...) by its prefix and stars.
std::string mask_tokens(std::string_view text);

// The same, the password in any URL, and the path of a well-known webhook.
std::string mask_secrets(std::string_view text);

// The job as it may be stored and shown.
Job without_tokens(Job job);

// The command on one line, as a person would type it.
std::string describe_command(const Job& job);

}  // namespace rrun
