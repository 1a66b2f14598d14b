#pragma once

// The files through which the guard (a shell script in user data) and the agent work together on an instance.
// Running and parked instances hold them, so they never change.
namespace rrun::guard_files {

inline constexpr const char* kDeadline = "/var/lib/rrun/deadline";  // Unix time, overwritten in place
inline constexpr const char* kPoweredOff = "/var/lib/rrun/off-at";  // Unix time of the guard's last power-off
inline constexpr const char* kProcessId = "/run/rrun-guard.pid";

}  // namespace rrun::guard_files
