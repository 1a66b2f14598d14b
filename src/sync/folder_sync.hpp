#pragma once

#include "sync/replica.hpp"
#include "sync/results.hpp"
#include "sync/results_folder.hpp"
#include "sync/two_way.hpp"

namespace rrun {

// The folder on a dev machine. Any call may throw, before or after it has had its effect.
class MachineFolder {
 public:
  virtual ~MachineFolder() = default;

  virtual Listing list() = 0;
  virtual void download(const std::vector<Wanted>& files, const std::function<void(const Batch&)>& take) = 0;

  // In this order.
  virtual Needs offer(const Manifest& files) = 0;
  virtual void upload(Batch batch) = 0;
  virtual Edited apply(const Edit& edit) = 0;
};

struct SyncReport {
  Manifest fetched;
  std::uint64_t downloaded_bytes = 0;
  Words conflict_copies;
  Words busy_there;  // still being written, so not all of them is here
  Words busy_here;
  std::string kept_there;                          // one of those that may not come back
  std::map<std::string, std::string> not_fetched;  // why, by path
  std::map<std::string, std::string> not_sent;
  bool needs_another_pass = false;
  bool began_anew = false;  // the folder here is another than before, or was emptied

  [[nodiscard]] bool has_all_here() const { return busy_there.empty() && not_fetched.empty() && !needs_another_pass; }
};

// Keeps a folder here and one on a dev machine alike, and never overwrites or removes a version that the other side
// has not had. A file that cannot be copied is reported, and holds up no other.
class FolderSync {
 public:
  struct Places {
    fs::path folder;
    fs::path state;       // see `SyncState`
    std::string staging;  // inside the folder
  };

  enum class Effort {
    kRoutine,        // one pass, which leaves out what has failed a short while ago
    kThorough,       // as many as it takes, up to a few
    kBeforeParking,  // the same, but only what does not come here is a problem
    kLast,  // also brings back ignored files whose copies here were deleted, since the machine's are about to go
  };

  // `select` lists what a launch would send. `may_come_back` judges the machine's paths.
  FolderSync(Places places, std::function<Manifest()> select, std::function<bool(const std::string&)> may_come_back)
      : places_(std::move(places)), select_(std::move(select)), may_come_back_(std::move(may_come_back)) {}

  SyncReport run(MachineFolder& machine, Effort effort);

  // Whether `Effort::kLast` has something to bring back although neither side has changed.
  [[nodiscard]] bool lacks_ignored_files() const;

 private:
  class Pass;

  struct Failure {
    Entry version;
    std::string why;
    Instant at = now();
  };

  Places places_;
  std::function<Manifest()> select_;
  std::function<bool(const std::string&)> may_come_back_;
  std::map<std::string, Failure> failures_;  // by path
};

}  // namespace rrun
