#include "agent/state/device_claims.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace rrun::agent::claims {
namespace {

// All are read, and a claim goes to the first that takes it. /tmp may be full, and systemd may clear a user's files
// out of /dev/shm when they log out.
std::vector<fs::path> claim_folders() {
  if (const auto named = environment_value("RRUN_CLAIMS_DIR")) return {*named};
  return {"/tmp/rrun-devices", "/dev/shm/rrun-devices"};
}

Fd open_claim(const fs::path& file) { return try_open_file(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK); }

// Those that there are, or that can be made.
std::map<fs::path, Fd> lock_all_claims() {
  std::map<fs::path, Fd> locks;
  for (const fs::path& folder : claim_folders()) {
    if (::mkdir(folder.c_str(), 0700) == 0) ::chmod(folder.c_str(), 01777);
    Fd lock = try_open_file(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (lock && ::flock(lock.get(), LOCK_EX) == 0) locks[folder] = std::move(lock);
  }
  return locks;
}

std::map<int, Words> read_live_claims(const std::map<fs::path, Fd>& folders, const std::string& except_run) {
  std::map<int, Words> runs;
  for (const auto& folder : folders) {
    for (const auto& item : fs::directory_iterator(folder.first)) {
      const std::string run_id = item.path().filename();
      const Fd claim = run_id == except_run || !item.is_regular_file() ? Fd() : open_claim(item);
      if (!claim || ::flock(claim.get(), LOCK_EX | LOCK_NB) == 0) continue;
      for (const std::string& number : split(read_at(claim.get(), 0, kKiB), ' '))
        runs[static_cast<int>(parse_number(number).value_or(-1))].push_back(printable(run_id));
    }
  }
  return runs;
}

bool write_claim(const fs::path& path, const std::vector<int>& devices) {
  const std::string text = join(each_of(devices, [](int number) { return std::to_string(number); }), " ");
  const Fd file = try_open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  if (file && ::fchmod(file.get(), 0644) == 0 && ::write(file.get(), text.data(), text.size()) == std::ssize(text))
    return true;
  ::unlink(path.c_str());
  return false;
}

}  // namespace

std::map<int, Words> of_others(const std::string& run_id) { return read_live_claims(lock_all_claims(), run_id); }

Fd take(const std::string& run_id, const std::vector<int>& devices, bool shares) {
  const auto locks = lock_all_claims();
  const auto taken = read_live_claims(locks, run_id);
  if (!shares && std::ranges::any_of(devices, [&](int number) { return taken.contains(number); })) return {};
  forget(run_id);
  for (const fs::path& folder : claim_folders()) {
    if (locks.contains(folder) && write_claim(folder / run_id, devices)) return share(run_id);
  }
  throw Error(fmt::format("cannot write to {} on the machine, where runs note which devices they have",
                          printable(claim_folders().front().native())),
              "Make room there, or set RRUN_CLAIMS_DIR on the machine to a folder that all its users can write to.");
}

Fd share(const std::string& run_id) {
  for (const fs::path& folder : claim_folders()) {
    if (Fd claim = open_claim(folder / run_id); claim && ::flock(claim.get(), LOCK_SH) == 0) return claim;
  }
  return {};
}

void forget(const std::string& run_id) {
  for (const fs::path& folder : claim_folders()) ::unlink((folder / run_id).c_str());
}

}  // namespace rrun::agent::claims
