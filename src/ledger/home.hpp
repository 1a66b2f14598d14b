#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/fd.hpp"

namespace rrun {

// The local files of one run.
struct RunFiles {
  fs::path root;

  [[nodiscard]] fs::path stdout_log() const { return root / "stdout"; }
  [[nodiscard]] fs::path stderr_log() const { return root / "stderr"; }
  [[nodiscard]] fs::path events() const { return root / "events.jsonl"; }
  [[nodiscard]] fs::path samples() const { return root / "samples.jsonl"; }
  [[nodiscard]] fs::path metrics() const { return root / "metrics"; }
  [[nodiscard]] fs::path code() const { return root / "code"; }
  [[nodiscard]] fs::path marks() const { return root / "order"; }
  [[nodiscard]] fs::path diff() const { return root / "diff"; }
  [[nodiscard]] fs::path packages() const { return root / "packages"; }
  [[nodiscard]] fs::path sync_state() const { return root / "synced"; }
  [[nodiscard]] fs::path jupyter_token() const { return root / "jupyter-token"; }
  [[nodiscard]] fs::path snapshot() const { return root / "snapshot"; }
  [[nodiscard]] fs::path upload_mark() const { return root / "upload-begun"; }
  [[nodiscard]] fs::path receipt() const { return root / "receipt"; }
  [[nodiscard]] fs::path unfinished_receipt() const { return root / "receipt-unfinished"; }
  [[nodiscard]] fs::path supervisor_lock() const { return root / "supervisor.lock"; }
  [[nodiscard]] fs::path supervisor_identity() const { return root / "supervisor.id"; }
  [[nodiscard]] fs::path supervisor_log() const { return root / "supervisor.log"; }

  // An empty file rather than a field in the ledger, so that cancelling works on a full disk.
  [[nodiscard]] fs::path cancel_request() const { return root / "cancel"; }
};

// The folder in which rrun keeps its state.
struct Home {
  fs::path root;

  static Home from_environment() {
    if (const auto home = environment_value("RRUN_HOME")) return {resolve_path(*home, ".")};
    return {resolve_path(environment_value("XDG_STATE_HOME").value_or("~/.local/state"), ".") / "rrun"};
  }

  [[nodiscard]] fs::path ledger() const { return root / "ledger.sqlite"; }
  [[nodiscard]] fs::path cache() const { return root / "cache"; }
  [[nodiscard]] fs::path ssh_config() const { return root / "ssh_config"; }
  [[nodiscard]] fs::path runs() const { return root / "runs"; }
  [[nodiscard]] fs::path machines() const { return root / "machines"; }
  [[nodiscard]] RunFiles run(const std::string& id) const { return {runs() / id}; }
  [[nodiscard]] fs::path machine(const std::string& id) const { return machines() / id; }

  // What ~/.rrun is on an SSH host, for the target `local`.
  [[nodiscard]] fs::path local_machine() const { return root / "local"; }
};

}  // namespace rrun
