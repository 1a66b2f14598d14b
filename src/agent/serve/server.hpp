#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "agent/container/image_pull.hpp"
#include "agent/job/head_start.hpp"
#include "agent/keep/job_view.hpp"
#include "agent/os/threads.hpp"
#include "agent/serve/uploads.hpp"
#include "agent/serve/watcher.hpp"
#include "agent/state/run_state.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {

// Does what one connection asks about one run.
class Server {
 public:
  Server(wire::Channel& channel, RunFolder folder);

  // Sends the reply, if the request has one.
  void handle(wire::Message request);

 private:
  wire::Message answer(const wire::Hello& hello);
  [[nodiscard]] wire::Message answer(const wire::AskPapers& request) const;
  wire::Message answer(const wire::Relay& question);
  [[nodiscard]] wire::Message answer(const wire::Survey& request);
  wire::Message answer(const wire::Claim& request);
  wire::Message answer(const wire::Pull& request);
  wire::Message answer(const wire::Prepare& request);
  wire::Message answer(const wire::Foresee& request);
  wire::Message answer(const wire::Compare& request);
  wire::Message answer(const wire::Seal& request);
  wire::Message answer(const Edit& edit);
  wire::Message answer(const wire::Start& start);
  wire::Message answer(const wire::Install& request);
  wire::Message answer(const wire::Submit& request);
  [[nodiscard]] wire::Message answer(const wire::Glance& request) const;
  wire::Message answer(const wire::Watch& watch);
  [[nodiscard]] wire::Message answer(const wire::Type& keys);
  wire::Message answer(const wire::Enter& request);
  wire::Message answer(const wire::Stop& request);
  wire::Message answer(const wire::List& request);
  wire::Message answer(const wire::Fetch& fetch);
  wire::Message answer(const wire::GrowDisk& request);
  wire::Message answer(const wire::Idle& idle);
  [[nodiscard]] wire::Message answer(const wire::ClearCache& request) const;
  wire::Message answer(const wire::Remove& request);

  template <class Reply>
  static wire::Message answer(const Reply& /*not a request*/) {
    throw Error("the agent was sent something that is not a request");
  }

  void vouch_for(const std::string& computer);
  wire::Report welcome_visitor(const wire::CollectorWish& wish);
  [[nodiscard]] bool remove_what_a_container_saw() const;
  void keep_papers(const std::string& papers) const;
  void choose_view();
  wire::Report report();
  wire::PullState pull(const wire::Pull& request);

  wire::Channel& channel_;
  RunFolder folder_;
  RunStateFile state_file_;
  Uploads uploads_;
  bool is_queued_ = false;
  std::unique_ptr<JobView> job_;
  std::optional<Watcher> watcher_;
  std::uint64_t connection_ = 0;
  std::string computer_;
  std::string pulled_;
  bool has_login_ = false;
  std::optional<Background<Variables>> inputs_;
  Fd claim_;
  std::optional<ImagePull> pull_;
  std::optional<Background<wire::PullState>> conversion_;
  std::optional<Background<std::string>> installing_;
  std::vector<wire::Enlist> enlisted_;
  std::optional<HeadStart> head_start_;
  std::jthread heartbeat_;
};

}  // namespace rrun::agent
