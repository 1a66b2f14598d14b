#include "control/source_cache.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "job/carried.hpp"
#include "sync/snapshot.hpp"
#include "target/registry.hpp"

namespace rrun::source_cache {
namespace {

constexpr std::uint64_t kLargestSnapshot = 256 * kMiB;
constexpr std::size_t kMostSnapshots = 4;
constexpr Seconds kLongestUnused = 7 * 24h;

fs::path snapshots_in(const Home& home) { return home.cache() / "snapshots"; }
fs::path hosts_in(const Home& home) { return home.cache() / "hosts"; }

void trim(const fs::path& folder) {
  std::vector<std::pair<Instant, fs::path>> kept =
      each_of(items_in(folder), [](const fs::path& each) { return std::pair(modified_at(each), each); });
  std::ranges::sort(kept, std::greater());
  for (std::size_t place = 0; place < kept.size(); ++place) {
    if (place >= kMostSnapshots || now() > kept[place].first + kLongestUnused) Snapshot::withdraw(kept[place].second);
  }
}

}  // namespace

// A controller sends a copy, whose files no later launch has.
std::string key_of(const RunRecord& run) {
  const bool is_wanted = run.kind == RunKind::kJob && !run.job.source.empty() && !run.job.declines_source_cache;
  return traits_of(run.job).is_ssh_host() && is_wanted && !environment_value(carried::kController)
             ? content_hash(host_name() + ":" + run.job.source)
             : "";
}

fs::path snapshot_of(const Home& home, const RunRecord& run) {
  const std::string key = run.series_id.empty() ? key_of(run) : "";
  return key.empty() ? fs::path() : snapshots_in(home) / key;
}

void note_host(const Home& home, const MachineRecord& machine) {
  make_private_folder(hosts_in(home));
  const fs::path note = hosts_in(home) / content_hash(machine.target + " " + machine.remote_dir);
  fs::remove(note);
  std::error_code made_by_another;
  fs::create_symlink(machine.run_id, note, made_by_another);
}

bool wants_snapshot(const Home& home, const RunRecord& run) {
  const fs::path own = home.run(run.id).snapshot();
  return !snapshot_of(home, run).empty() && path_exists(own) && Snapshot::size_captured(own) <= kLargestSnapshot;
}

void keep_snapshot(const Home& home, const RunRecord& run) try {
  const fs::path own = home.run(run.id).snapshot();
  const fs::path kept = snapshot_of(home, run);
  if (wants_snapshot(home, run)) {
    Snapshot::flush(own);
    Snapshot::pass_on(own, kept);
    fs::last_write_time(kept, fs::file_time_type::clock::now());
  }
  trim(snapshots_in(home));
} catch (const std::exception&) {
  // The next launch reads all files.
}

bool clear(Ledger& ledger, const std::function<bool(const MachineRecord&)>& clear_host) {
  for (const fs::path& note : items_in(hosts_in(ledger.home()))) {
    std::error_code replaced;
    const std::string run_id = fs::read_symlink(note, replaced);
    if (!ledger.has_run(run_id)) {
      fs::remove(note, replaced);
      continue;
    }
    const auto [run, host] = ledger.records(run_id);
    const bool is_in_use = has(ledger.unsettled_runs(), host.target,
                               [&](const RunRecord& other) { return ledger.machine(other.machine_id).target; });
    if ((clear_host(host) || now() > run.life.created_at + 30 * 24h) && !is_in_use) fs::remove(note, replaced);
  }
  const std::vector<fs::path> snapshots = items_in(snapshots_in(ledger.home()));
  std::ranges::for_each(snapshots, Snapshot::withdraw);
  return !snapshots.empty();
}

}  // namespace rrun::source_cache
