#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sync/batch.hpp"
#include "sync/manifest.hpp"
#include "sync/replica.hpp"

namespace rrun {

// Brings `entry` up to date, and returns the file's content unless it is too large to be captured.
std::string read_steadily(const fs::path& path, Entry& entry);

// A folder as it was at launch. Small files are copied, so that editing them changes nothing;
// large ones are read when they are sent, and must not have changed, unless they were copied too.
class Snapshot {
 public:
  static constexpr std::uint64_t kLargestCaptured = 16 * kMiB;

  // What the snapshot in `earlier` holds already is not copied again.
  static void capture(const fs::path& source, Manifest manifest, const fs::path& folder,
                      const CancelCheck& cancel_check, const fs::path& earlier = {});

  // For a snapshot that may be needed hours later. Returns the paths for which the disk has no room to spare.
  static Words add_large_files(const fs::path& source, const fs::path& folder, const CancelCheck& cancel_check);

  // Makes the snapshot in `folder` a second one, or the `earlier` of later ones. Neither takes space.
  static void duplicate(const fs::path& folder, const fs::path& copy);
  static void pass_on(const fs::path& folder, const fs::path& earlier);

  // Removes an `earlier` one, which a launch may be taking.
  static void withdraw(const fs::path& earlier);
  static std::uint64_t size_captured(const fs::path& folder);
  // For one that is to outlast a power cut.
  static void flush(const fs::path& folder);

  Snapshot(fs::path source, const fs::path& folder);

  // With nothing copied. `places` has, by their paths in the manifest, the files that lie elsewhere in `source`.
  using Places = std::map<std::string, std::string>;
  Snapshot(fs::path source, Manifest manifest, Places places = {});

  [[nodiscard]] const Manifest& manifest() const { return own_.manifest; }

  // Gives the stretches of the file of that index that the receiver's older version has too; see chunks.hpp.
  using Compare = std::function<std::vector<Piece>(std::size_t index, const Batcher::Reader& read)>;
  void send(Batcher& batcher, const Needs& needs, const Compare& compare = {}) const;

  // These stand for the content of one entry, and of those that `counts`. Large files are judged by size and time.
  [[nodiscard]] std::string digest_of(std::size_t index) const;
  [[nodiscard]] std::string fingerprint(const std::function<bool(const Entry&)>& counts) const;

 private:
  // Files one after another, in the manifest's order.
  struct Pack {
    Manifest manifest;
    std::vector<std::optional<std::uint64_t>> offsets;
    Fd file;
  };

  static Pack open_pack(const fs::path& folder, const Manifest& held_elsewhere);
  [[nodiscard]] Batcher::Reader captured(std::size_t index) const;

  [[nodiscard]] bool send_file(Batcher& batcher, std::size_t index, std::uint64_t offset, const Compare& compare) const;

  fs::path source_;
  Places places_;
  fs::path folder_;
  Pack base_;
  Pack own_;
};

}  // namespace rrun
