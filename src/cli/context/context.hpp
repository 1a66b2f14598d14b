#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "cli/context/invocation.hpp"
#include "cli/terminal/display.hpp"
#include "control/follower.hpp"
#include "ledger/ledger.hpp"
#include "target/registry.hpp"

namespace rrun::cli {

// What one invocation of a command works with.
class Context {
 public:
  void begin(const Invocation& invocation);

  [[nodiscard]] const Invocation& invocation() const { return invocation_; }
  [[nodiscard]] bool wants_json() const { return invocation_.is_on("--json"); }
  [[nodiscard]] bool wants_csv() const;
  [[nodiscard]] SearchScope search_scope();
  Display& display() { return display_; }

  // Opened on first use, and brought up to date with machines that have parked meanwhile.
  Ledger& ledger();

  // That, or with --store one that holds what the store has of everybody's runs.
  Ledger& ledger_to_read();

  // The run that the operand names, which another computer may have launched.
  RunRecord named_run() { return named_run(invocation_.operand); }
  RunRecord named_run(const std::string& reference);

  // One try at finding the user's machines.
  Discovery glance(Seconds patience = kForever, bool is_for_listing = false);
  // For a command that does not depend on it, and must not keep anyone waiting.
  Discovery glance_if_set_up();

  // On a terminal. Anywhere else nobody can answer.
  std::optional<bool> ask_to_go_on();

  // With --store: enters the run that the operand names in the ledger, if only the store knows it. True if it did.
  bool adopt_from_store();

  // Keeps the display moving, and ends a wait on Ctrl-C or SIGTERM.
  CancelCheck cancel_check();

  enum class Shows { kNothing, kEvents, kEverything };
  Audience audience(Shows shows, const CancelCheck& cancel_check);

  [[nodiscard]] Shows shows() const { return shows_; }  // for the last audience

  void open_events_file(const std::string& path);
  void write_event(std::string_view line);

  void report(const Error& error);
  void remind_of_parked_machines();

 private:
  RunRecord stored_run(const std::string& reference);

  CloudOptions cloud_options();
  std::string store_url();

  Invocation invocation_;
  Display display_;
  std::optional<Ledger> ledger_;
  std::optional<TemporaryFolder> shared_home_;
  std::optional<Ledger> shared_ledger_;
  Fd events_file_;
  Shows shows_ = Shows::kNothing;
};

}  // namespace rrun::cli
