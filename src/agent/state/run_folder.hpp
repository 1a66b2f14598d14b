#pragma once

#include <string>

#include "base/fd.hpp"

namespace rrun::agent {

inline constexpr const char* kRootInside = "/rrun";
inline constexpr const char* kAgentInside = "/rrun/agent";

inline std::string container_of_workspace(const fs::path& place) {
  return "rrun-" + place.parent_path().filename().native() + "-" + place.filename().native();
}

// One run's folder on the machine. Agents of later versions read it too, so names here never change.
// A container sees only `tree` and `control_folder`, under /rrun.
struct RunFolder {
  fs::path root;

  [[nodiscard]] std::string run_id() const { return root.filename(); }
  [[nodiscard]] std::string process_mark() const { return "RRUN_JOB=" + run_id(); }  // in all processes of the job
  [[nodiscard]] fs::path home() const { return root.parent_path().parent_path(); }

  // Where `tree` and `control_folder` are: here, or in a workspace that outlives the run.
  [[nodiscard]] fs::path workspace_link() const { return root / "workspace"; }
  [[nodiscard]] bool has_workspace() const { return place() != root; }
  [[nodiscard]] fs::path place() const {
    std::error_code no_link;
    fs::path target = fs::read_symlink(workspace_link(), no_link);
    return no_link ? root : target;
  }
  [[nodiscard]] std::string container() const {
    return has_workspace() ? container_of_workspace(place()) : "rrun-" + run_id();
  }

  [[nodiscard]] fs::path state_file() const { return root / "board"; }
  [[nodiscard]] fs::path papers() const { return root / "papers"; }
  [[nodiscard]] fs::path keeper_lock() const { return root / "keeper.lock"; }
  [[nodiscard]] fs::path outputs() const { return root / "outputs"; }
  [[nodiscard]] fs::path checkpoints() const { return root / "checkpoints"; }
  [[nodiscard]] fs::path stdout_spool() const { return root / "stdout"; }
  [[nodiscard]] fs::path stderr_spool() const { return root / "stderr"; }
  [[nodiscard]] fs::path ballast() const { return root / "ballast"; }
  [[nodiscard]] fs::path samples() const { return root / "samples"; }
  [[nodiscard]] fs::path metrics() const { return root / "metrics"; }
  [[nodiscard]] fs::path marks() const { return root / "order"; }
  [[nodiscard]] fs::path typist() const { return root / "typist"; }
  [[nodiscard]] fs::path overlays() const { return root / "overlays"; }
  [[nodiscard]] fs::path outbox() const { return root / "outbox"; }
  [[nodiscard]] fs::path idle_mark() const { return root / "idle"; }
  [[nodiscard]] fs::path head_start_lock() const { return root / "head-start.lock"; }
  // These three have NUL between their words.
  [[nodiscard]] fs::path container_command() const { return root / "container"; }  // see `wire::Start::container`
  [[nodiscard]] fs::path open_files() const { return root / "open"; }        // that a job on another host is writing
  [[nodiscard]] fs::path changed_files() const { return root / "changed"; }  // by it, once it has stopped
  [[nodiscard]] fs::path upload_record() const { return place() / "uploaded"; }

  // The uploaded tree is the job's folder, unless things from around that folder have come along.
  [[nodiscard]] fs::path tree() const {
    std::error_code no_link;
    const fs::path elsewhere = fs::read_symlink(tree_link(), no_link);
    return no_link ? place() / "work" : elsewhere;
  }
  [[nodiscard]] fs::path tree_link() const { return place() / "work-is-at"; }
  [[nodiscard]] fs::path subfolder_link() const { return control_folder() / "subfolder"; }
  [[nodiscard]] std::string subfolder() const {
    std::error_code none;
    return fs::read_symlink(subfolder_link(), none);
  }
  [[nodiscard]] fs::path work() const {
    const std::string inner = subfolder();
    return inner.empty() ? tree() : tree() / inner;
  }

  [[nodiscard]] fs::path control_folder() const { return place() / "exchange"; }
  [[nodiscard]] fs::path stdout_pipe() const { return control_folder() / "stdout"; }
  [[nodiscard]] fs::path stderr_pipe() const { return control_folder() / "stderr"; }
  [[nodiscard]] fs::path stdin_pipe() const { return control_folder() / "stdin"; }
  [[nodiscard]] fs::path stdin_ended() const { return control_folder() / "stdin-ended"; }
  [[nodiscard]] fs::path screen() const { return control_folder() / "screen"; }
  [[nodiscard]] fs::path warnings() const { return control_folder() / "warnings"; }  // NUL after each
  [[nodiscard]] fs::path packages() const { return control_folder() / "packages"; }
  [[nodiscard]] fs::path python() const { return control_folder() / "python"; }  // the path of the likely one
  [[nodiscard]] fs::path installing() const { return control_folder() / "installing"; }
  [[nodiscard]] fs::path tools() const { return control_folder() / "tools"; }
  [[nodiscard]] fs::path tool_requests() const { return control_folder() / "wanted"; }
  [[nodiscard]] fs::path baseline() const { return control_folder() / "baseline"; }
  [[nodiscard]] fs::path tree_baseline() const { return subfolder().empty() ? baseline() : kept() / "baseline"; }
  [[nodiscard]] fs::path metric_marks() const { return control_folder() / "metric-marks"; }
  [[nodiscard]] fs::path first_failure() const { return control_folder() / "first-failure"; }
  [[nodiscard]] fs::path stopping() const { return control_folder() / "stopping"; }
  [[nodiscard]] fs::path exited() const { return control_folder() / "exited"; }  // the job has, by itself
  [[nodiscard]] fs::path exit_status() const { return control_folder() / "verdict"; }
  [[nodiscard]] fs::path job_pid() const { return control_folder() / "pid"; }
  // For a later `rrun exec`; no secrets.
  [[nodiscard]] fs::path variables() const { return control_folder() / "variables"; }
  [[nodiscard]] fs::path restored() const { return control_folder() / "restored"; }
  [[nodiscard]] fs::path chowned() const { return control_folder() / "reclaimed"; }  // since the job's end
  [[nodiscard]] fs::path entered() const { return control_folder() / "visited"; }    // holds the image's name
  [[nodiscard]] fs::path cut_off() const { return control_folder() / "cut-off"; }
  [[nodiscard]] fs::path activity() const { return control_folder() / "active"; }
  [[nodiscard]] fs::path environments() const { return control_folder() / "environments"; }

  // What passes from one run in a workspace to the next.
  [[nodiscard]] fs::path kept() const { return control_folder() / "kept"; }
  [[nodiscard]] fs::path kept_key() const { return kept() / "key"; }
  [[nodiscard]] fs::path kept_setup() const { return kept() / "setup"; }
  [[nodiscard]] fs::path repositories() const { return kept() / "repositories"; }
  [[nodiscard]] fs::path kept_packages() const { return kept() / "packages"; }
  [[nodiscard]] fs::path kept_until() const { return kept() / "until"; }
};

}  // namespace rrun::agent
