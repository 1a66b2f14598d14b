#pragma once

#include <optional>

#include "cli/context/context.hpp"

namespace rrun::cli {

// What following a series shows beyond its own events.

// The output and events of its members, one after another.
class MembersTail {
 public:
  MembersTail(Ledger& ledger, std::string series_id, Audience audience, std::function<void(const Member&)> announce)
      : ledger_(ledger),
        series_id_(std::move(series_id)),
        audience_(std::move(audience)),
        announce_(std::move(announce)) {}

  // With `to_the_end`, does not stop at a member that is not over.
  void catch_up(bool to_the_end);

  // Trials run side by side, so from now on it only waits for them.
  void pass_over_trials() { shows_trials_ = false; }
  // Empty unless it is waiting for those of a stage.
  [[nodiscard]] const std::string& stage_of_trials() const { return stage_of_trials_; }

 private:
  Ledger& ledger_;
  std::string series_id_;
  Audience audience_;
  std::function<void(const Member&)> announce_;
  bool shows_trials_ = true;
  std::string stage_of_trials_;
  int number_ = 1;
  std::string run_id_;
  std::optional<Follower> follower_;
};

// A pipeline shows its stages as launches; trials are shown as a table, on a terminal.
class SeriesScreen {
 public:
  SeriesScreen(Context& context, RunRecord series, const CancelCheck& cancel_check);

  void refresh();
  void close();

 private:
  Context& context_;
  RunRecord series_;
  std::optional<MembersTail> stages_;
  Instant began_at_ = now();
  std::uint64_t events_seen_ = 0;
  Instant last_event_at_ = now();
  Instant drawn_at_;
  Seconds drawing_took_{0};
};

}  // namespace rrun::cli
