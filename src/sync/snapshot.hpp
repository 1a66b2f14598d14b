#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sync/batch.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// The source folder as it was at launch. Small files are copied, so that editing them changes nothing;
// large ones are read when they are sent, and must not have changed.
class Snapshot {
 public:
  static constexpr std::uint64_t kLargestCaptured = 16 * kMiB;

  static void capture(const fs::path& source, Manifest manifest, const fs::path& folder, const Checkpoint& checkpoint);

  Snapshot(fs::path source, const fs::path& folder);

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  // Sends all but the first `skipped_entries`, and the next one from `offset` on.
  void send(Batcher& batcher, std::size_t skipped_entries, std::uint64_t offset) const;

 private:
  fs::path source_;
  Manifest manifest_;
  Fd pack_;
};

}  // namespace rrun
