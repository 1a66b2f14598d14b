#pragma once

#include "base/process.hpp"
#include "wire/messages.hpp"

namespace rrun {

// A run in S3, as the machine writes it and any computer reads it:
//   STORE/RUN_ID/results/...   logs/attempt-N.stdout   logs/attempt-N.stderr   state
// `state` is written last, and only what it lists counts. Later versions read it too.
//
// S3 can neither append to an object nor replace two at once. So until the job ends, further output goes to
// logs/attempt-N/STREAM.OFFSET, and a file's next version goes to spare/ and is listed there before it takes its place.
struct StoredRun {
  int attempt = 1;
  wire::JobStatus job;  // once it has ended, all is there
  Manifest results;
  Words spares;      // those of the results that are whole only in spare/
  Words unfinished;  // what a spot notice has cut off
};

std::string encode_stored_run(const StoredRun& run);
StoredRun decode_stored_run(std::string_view bytes);

// What those who share a store see of a run, at STORE/records/RUN_ID.
struct SharedRecord {
  std::string dossier;
  std::optional<wire::JobStatus> job;  // from its machine; without it the dossier is the last word
  Instant written_at;
};
std::string encode_shared_record(const SharedRecord& record);
SharedRecord decode_shared_record(std::string_view bytes);
inline constexpr const char* kSharedRecords = "records";

// A machine writes its record this often, and a pass can hold that up.
inline constexpr Seconds kSharingInterval = 5min;
inline bool is_sign_of_life(Instant written_at) { return now() < written_at + 4 * kSharingInterval; }

inline constexpr const char* kStoredState = "state";
inline constexpr const char* kStoredResults = "results";
inline constexpr const char* kStoredLogs = "logs";
inline constexpr const char* kStoredSpares = "spare";
inline std::string stored_log_name(int attempt, std::string_view stream) {
  return fmt::format("attempt-{}.{}", attempt, stream);
}
inline std::string stored_log_parts_of(int attempt) { return fmt::format("attempt-{}", attempt); }
inline std::string stored_log_part(int attempt, std::string_view stream, std::uint64_t offset) {
  return offset == 0 ? stored_log_name(attempt, stream)
                     : fmt::format("{}/{}.{:015}", stored_log_parts_of(attempt), stream, offset);
}
inline std::string stored_unfinished(int attempt) { return fmt::format("unfinished/attempt-{}", attempt); }

}  // namespace rrun
