#pragma once

#include <atomic>
#include <future>

#include "agent/files/folder_pool.hpp"
#include "agent/os/threads.hpp"
#include "agent/state/run_folder.hpp"
#include "store/s3.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The copies of one input, which is known by where it comes from. Those of any input that nothing has used for a week
// go.
FolderPool input_pool(const RunFolder& folder, const fs::path& data, const std::string& origin);

// Finds the inputs that the client does not send, and tries the store, on a thread of its own.
class InputFetcher {
 public:
  InputFetcher(RunFolder folder, bool may_install, const wire::Prepare& request);

  // Throws if it has failed.
  wire::Prepared state(Seconds patience);

 private:
  Variables prepare(const wire::Prepare& request, const CancelCheck& cancel_check);
  fs::path download(const std::string& url, const CancelCheck& cancel_check);
  [[nodiscard]] std::string cure() const { return may_install_ ? kCheckS3Role : kCheckS3OnHost; }

  RunFolder folder_;
  bool may_install_;
  Background<Variables> paths_;
};

}  // namespace rrun::agent
