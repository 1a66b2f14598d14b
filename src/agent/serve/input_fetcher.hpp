#pragma once

#include <atomic>
#include <future>

#include "agent/files/folder_pool.hpp"
#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The copies of one input, which is known by where it comes from. Those of any input that nothing has used for a week
// go.
FolderPool input_pool(const RunFolder& folder, const fs::path& data, const std::string& origin);

// Finds the inputs that the client does not send, and tries the store, on a thread of its own.
class InputFetcher {
 public:
  InputFetcher(RunFolder folder, bool may_install, const wire::Prepare& request);
  InputFetcher(const InputFetcher&) = delete;
  InputFetcher& operator=(const InputFetcher&) = delete;
  ~InputFetcher() { abandoned_ = true; }

  // Throws if it has failed.
  wire::Prepared state(Seconds patience);

 private:
  Variables prepare(const wire::Prepare& request);

  fs::path download(const std::string& url);
  [[nodiscard]] std::string cure() const;

  RunFolder folder_;
  bool may_install_;
  std::atomic<bool> abandoned_ = false;
  CancelCheck cancel_check_;
  std::shared_future<Variables> paths_;  // last, so that the thread ends before the fields above do
};

}  // namespace rrun::agent
