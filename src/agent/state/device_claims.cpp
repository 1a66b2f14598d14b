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

fs::path folder() { return environment_value("RRUN_CLAIMS_DIR").value_or("/tmp/rrun-devices"); }

Fd open_claim(const std::string& run_id) {
  return try_open_file(folder() / run_id, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

Fd lock_all_claims() {
  if (::mkdir(folder().c_str(), 0700) == 0) ::chmod(folder().c_str(), 01777);
  return file_lock::open_locked(folder(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW, LOCK_EX);
}

std::map<int, std::string> read_live_claims(const std::string& except_run) {
  std::map<int, std::string> runs;
  for (const auto& item : fs::directory_iterator(folder())) {
    const std::string run_id = item.path().filename();
    const Fd claim = run_id == except_run || !item.is_regular_file() ? Fd() : open_claim(run_id);
    if (!claim || ::flock(claim.get(), LOCK_EX | LOCK_NB) == 0) continue;
    for (const std::string& index : split(read_at(claim.get(), 0, kKiB), ' '))
      runs[static_cast<int>(parse_number(index).value_or(-1))] = printable(run_id);
  }
  return runs;
}

}  // namespace

std::map<int, std::string> of_others(const std::string& run_id) {
  const Fd lock = lock_all_claims();
  return read_live_claims(run_id);
}

Fd take(const std::string& run_id, const std::vector<int>& devices) {
  const Fd lock = lock_all_claims();
  const auto taken = read_live_claims(run_id);
  if (std::ranges::any_of(devices, [&](int index) { return taken.contains(index); })) return {};
  forget(run_id);
  const Fd file = open_file(folder() / run_id, O_WRONLY | O_CREAT | O_EXCL);
  ::fchmod(file.get(), 0644);
  for (const int index : devices) write_all(file.get(), fmt::format("{} ", index), folder().native());
  return share(run_id);
}

Fd share(const std::string& run_id) {
  Fd claim = open_claim(run_id);
  if (claim) ::flock(claim.get(), LOCK_SH);
  return claim;
}

void forget(const std::string& run_id) { ::unlink((folder() / run_id).c_str()); }

}  // namespace rrun::agent::claims
