#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/fd.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// Which entries of an offered manifest have to be sent.
struct Needs {
  std::string bytes;                               // '1' or '0' for each entry
  std::map<std::uint64_t, std::uint64_t> offsets;  // by index, for files that have partly arrived
  std::map<std::uint64_t, std::uint64_t>
      older;  // by index, the `chunk_unit_for` those of which an older version is at hand

  Manifest untouched;  // what was found in order, which spares `seal` a second look; it does not travel

  [[nodiscard]] bool wants(std::size_t index) const { return index < bytes.size() && bytes[index] == '1'; }
  [[nodiscard]] std::uint64_t offset_of(std::size_t index) const {
    return offsets.contains(index) ? offsets.at(index) : 0;
  }
};

// A folder that is made equal to a sender's, with only the difference travelling. Each side knows a version by its own
// ctime, and the record pairs the two, so only a large file that has changed is ever hashed.
class Replica {
 public:
  Replica(fs::path tree, fs::path record) : tree_(std::move(tree)), record_(std::move(record)) {}

  [[nodiscard]] const fs::path& tree() const { return tree_; }
  [[nodiscard]] Manifest last_offer() const;
  [[nodiscard]] bool is_sealed() const;
  [[nodiscard]] bool holds(const Manifest& offered) const;

  // What is not in the offer goes, unless it is to be kept alone (a folder: to be looked into) or with all in it.
  enum class Stray { kRemove, kKeep, kKeepWhole };
  using StrayRule = std::function<Stray(const Entry&)>;

  // Removes all that differs from `offered`. Asked again before `seal`, it resumes.
  [[nodiscard]] Needs reconcile(const Manifest& offered, const StrayRule& rule = {}) const;

  // Of a large file that `reconcile` has found changed, until `seal`. Empty if there is none.
  [[nodiscard]] Fd open_older(const std::string& path) const;

  // Copies what is needed from a neighbour that has it untouched.
  void borrow(const Replica& other, const Manifest& offered, Needs& needs) const;

  // All has arrived. From now on any change to a file is noticed.
  void seal(const Manifest& offered, const Manifest& untouched = {}) const;

  // Whether every file of the last offer is in `state` as it was when sealed.
  [[nodiscard]] bool is_untouched_in(const Manifest& state) const;

  // To the places of `other`, on the same disk.
  void move_to(const Replica& other) const;

  // Removes all that is not in the last offer.
  void remove_strays() const;

 private:
  [[nodiscard]] fs::path seal_file() const { return record_.native() + ".sealed"; }
  [[nodiscard]] fs::path older_folder() const { return record_.native() + ".older"; }
  void remove(const std::string& path) const;
  void remove_or_keep_as_older(const Entry& here, const Entry* wanted) const;
  void note_older_versions(const Manifest& offered, Needs& needs) const;

  fs::path tree_;
  fs::path record_;
};

}  // namespace rrun
