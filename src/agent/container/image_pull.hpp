#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "agent/container/docker.hpp"
#include "agent/os/threads.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Gets Docker ready, and pulls or builds an image, on a thread of its own, so that the upload can go on meanwhile.
class ImagePull {
 public:
  ImagePull(RunFolder folder, const wire::Pull& request);

  // Throws if the pull has failed.
  wire::PullState state(Seconds patience);

 private:
  wire::PullState prepare(const wire::Pull& request, const CancelCheck& cancel_check);
  std::optional<std::string> pull(const Docker& docker, const wire::Pull& request, const CancelCheck& cancel_check);

  std::string build(const Docker& docker, const wire::Pull& request, const CancelCheck& cancel_check);

  RunFolder folder_;
  std::atomic<std::uint64_t> steps_ = 0;
  std::atomic<std::uint64_t> steps_done_ = 0;
  Background<wire::PullState> outcome_;
};

// Names the real cause of a failed `docker pull`. Nothing if it may pass by itself.
std::optional<Error> explain_pull_failure(const std::string& image, std::string_view output,
                                          std::string_view engine = "Docker");
bool wants_login(std::string_view output);

}  // namespace rrun::agent
