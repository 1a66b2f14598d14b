#pragma once

#include "base/hash.hpp"
#include "job/job.hpp"

// The variables through which a controller has what the user's computer would look up for itself.
namespace rrun::carried {

inline constexpr const char* kController = "RRUN_CONTROLLER";  // the id of its run
inline constexpr const char* kHost = "RRUN_CONTROLLER_HOST";   // as the user wrote it, which may also be a target
inline constexpr const char* kNotify = "RRUN_CARRIED_NOTIFY";  // one URL on each line

// Put before the name of each secret, so that the job's cloud keys, say, are never taken for the controller's own.
// Jobs that get their secrets from the same places share it.
inline std::string secrets_prefix(const Job& job) {
  const Words given = each_of(job.env, [](const std::string& pair) { return split_assignment(pair).name; });
  return "RRUN_CARRIED_" + content_hash(join(Words{job.env_file} + job.secrets + Words{""} + given, "\n")) + "_";
}

inline std::string login_variable(const std::string& registry) { return "RRUN_CARRIED_" + content_hash(registry); }

// A local input of the work is an input of the controller, under this name.
inline std::string input_name(const std::string& location) { return "CARRIED_" + to_upper(content_hash(location)); }

}  // namespace rrun::carried
