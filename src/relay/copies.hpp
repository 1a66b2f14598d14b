#pragma once

#include <set>
#include <string>

#include "ledger/ledger.hpp"
#include "relay/messages.hpp"

namespace rrun::relay {

// Keeps this computer's copies of a controller's records and logs up to date, so that commands find a run there as they
// find any other.
class Copies {
 public:
  Copies(Ledger& ledger, const RunRecord& controller);

  // Also passes on cancels. The caller may add orders.
  [[nodiscard]] Question question() const;
  void take(const News& news);

  // Whether the last news had more to follow at once.
  [[nodiscard]] bool is_behind() const { return is_behind_; }

  // The runs that may yet change there.
  [[nodiscard]] const std::set<std::string>& open() const { return open_; }

  // The runs whose results are newer there, oldest first.
  [[nodiscard]] const Words& lacking() const { return lacking_; }
  void note_received(const std::string& run_id, const std::string& version);

 private:
  void append_logs(const RunNews& news) const;
  void take_member(Member told, const RunRecord& root);
  RunRecord take_records(const RunNews& news, const RunRecord& root);
  void keep_track_of(const RunRecord& copy);

  Ledger& ledger_;
  RunRecord controller_;
  Cursor cursor_;
  std::set<std::string> open_;
  Words lacking_;
  bool is_behind_ = true;
};

// How far along a copy is, which is no further than what has arrived of it.
Stage stage_of_copy(const RunRecord& copy);

}  // namespace rrun::relay
