#pragma once

#include <atomic>
#include <future>

#include "agent/state/run_folder.hpp"
#include "agent/files/folder_pool.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The copies of one input, which is known by where it comes from. Those of any input that nothing has used for a week
// go.
Shelves input_shelves(const RunFolder& folder, const fs::path& data, const std::string& origin);

// Finds the inputs that the client does not send, and tries the store, on a thread of its own.
class Preparer {
 public:
  Preparer(RunFolder folder, bool on_ec2, const wire::Prepare& request);
  Preparer(const Preparer&) = delete;
  Preparer& operator=(const Preparer&) = delete;
  ~Preparer() { abandoned_ = true; }

  // Throws if it has failed.
  wire::Prepared state(Seconds patience);

 private:
  Variables prepare(const wire::Prepare& request);
  void require_aws_cli();
  fs::path download(const std::string& url);
  [[nodiscard]] std::string cure() const;

  RunFolder folder_;
  bool on_ec2_;
  std::atomic<bool> abandoned_ = false;
  Checkpoint checkpoint_;
  std::shared_future<Variables> paths_;  // last, so that the thread ends before the fields above do
};

}  // namespace rrun::agent
