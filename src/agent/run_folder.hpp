#pragma once

#include <string>

#include "base/fd.hpp"

namespace rrun::agent {

// One run's folder on the machine. Agents of later versions read it too, so names here never change.
// A container sees only `work` and `exchange`, under /rrun.
struct RunFolder {
  fs::path root;

  [[nodiscard]] std::string run_id() const { return root.filename(); }
  [[nodiscard]] std::string process_mark() const { return "RRUN_JOB=" + run_id(); }  // in all processes of the job
  [[nodiscard]] std::string container() const { return "rrun-" + run_id(); }

  [[nodiscard]] fs::path board() const { return root / "board"; }
  [[nodiscard]] fs::path keeper_lock() const { return root / "keeper.lock"; }
  [[nodiscard]] fs::path outputs() const { return root / "outputs"; }
  [[nodiscard]] fs::path stdout_spool() const { return root / "stdout"; }
  [[nodiscard]] fs::path stderr_spool() const { return root / "stderr"; }
  [[nodiscard]] fs::path ballast() const { return root / "ballast"; }
  [[nodiscard]] fs::path work() const { return root / "work"; }

  [[nodiscard]] fs::path exchange() const { return root / "exchange"; }
  [[nodiscard]] fs::path stdout_pipe() const { return exchange() / "stdout"; }
  [[nodiscard]] fs::path stderr_pipe() const { return exchange() / "stderr"; }
  [[nodiscard]] fs::path baseline() const { return exchange() / "baseline"; }
  [[nodiscard]] fs::path first_failure() const { return exchange() / "first-failure"; }
  [[nodiscard]] fs::path stopping() const { return exchange() / "stopping"; }
  [[nodiscard]] fs::path verdict() const { return exchange() / "verdict"; }
};

}  // namespace rrun::agent
