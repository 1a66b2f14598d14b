#pragma once

#include "base/process.hpp"
#include "wire/messages.hpp"

namespace rrun {

// A run in S3, as the machine writes it and any computer reads it:
//   STORE/RUN_ID/results/...   logs/attempt-N.stdout   logs/attempt-N.stderr   state
// `state` is written last, and only what it lists counts. Later versions read it too.
struct StoredRun {
  int attempt = 1;
  wire::JobStatus job;  // once it has ended, all is there
  Manifest results;
};

std::string encode_stored_run(const StoredRun& run);
StoredRun decode_stored_run(std::string_view bytes);

inline constexpr const char* kStoredState = "state";
inline constexpr const char* kStoredResults = "results";
inline constexpr const char* kStoredLogs = "logs";
inline std::string stored_log_name(int attempt, std::string_view stream) {
  return fmt::format("attempt-{}.{}", attempt, stream);
}

// Runs `aws s3 ARGUMENTS`. `action` completes "cannot ...".
void run_aws_s3(const Words& arguments, const std::string& action, const std::string& cure,
                const Checkpoint& checkpoint);

}  // namespace rrun
