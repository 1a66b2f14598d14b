#pragma once

#include <atomic>
#include <future>
#include <string>
#include <string_view>

#include "agent/container/docker.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Gets Docker and an image ready on a thread of its own, so that the upload can go on meanwhile.
class ImagePull {
 public:
  explicit ImagePull(const wire::Pull& request);
  ImagePull(const ImagePull&) = delete;
  ImagePull& operator=(const ImagePull&) = delete;
  ~ImagePull() { abandoned_ = true; }

  // Throws if the pull has failed.
  wire::PullState state(Seconds patience);

 private:
  wire::PullState prepare(const wire::Pull& request);
  void install_docker();
  std::optional<std::string> pull(const Docker& docker, const wire::Pull& request);
  void cancel_check() const;

  std::atomic<bool> abandoned_ = false;
  std::atomic<std::uint64_t> steps_ = 0;
  std::atomic<std::uint64_t> steps_done_ = 0;
  std::shared_future<wire::PullState> outcome_;  // last, so that the thread ends before the fields above do
};

// Names the real cause of a failed `docker pull`. Nothing if it may pass by itself.
std::optional<Error> explain_pull_failure(const std::string& image, std::string_view output);

}  // namespace rrun::agent
