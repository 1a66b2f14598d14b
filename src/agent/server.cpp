#include "agent/server.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/board.hpp"
#include "agent/claims.hpp"
#include "agent/deadlines.hpp"
#include "agent/disk.hpp"
#include "agent/guard.hpp"
#include "agent/harvest.hpp"
#include "agent/keeper.hpp"
#include "agent/puller.hpp"
#include "agent/survey.hpp"
#include "agent/verdict.hpp"
#include "base/files.hpp"
#include "sync/unpacker.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {
namespace {

using namespace wire;

constexpr std::uint64_t kMostOutputPerReport = kMiB;

std::string read_spool(const fs::path& path, std::uint64_t offset, std::uint64_t size) {
  return offset < size ? read_at(open_file(path, O_RDONLY).get(), offset, std::min(size - offset, kMostOutputPerReport))
                       : "";
}

// Tells the guard that the client is there, for as long as it does not keep the connection waiting.
void vouch_for_client(const std::stop_token& stop, const RunFolder& folder, const Channel& channel) {
  for (Instant vouched; !stop.stop_requested(); pause(kCheckpointInterval)) {
    const Instant seen = now() - channel.silence();
    if (seen < vouched + 1s) continue;
    vouched = seen;
    try {
      Board(folder).update([&](RunState& state) { state.client_seen_at = std::max(state.client_seen_at, seen); });
    } catch (const Error&) {
      // The next request runs into the same fault, and reports it.
    }
  }
}

class Server {
 public:
  Server(Channel& channel, RunFolder folder) : channel_(channel), folder_(std::move(folder)), board_(folder_) {}

  Message answer(const Hello& hello) {
    if (!hello.terms) return report();
    const bool takes_up_guard = hello.terms->guarded && !heartbeat_.joinable();
    if (takes_up_guard) require_guard();
    make_private_folder(folder_.root.parent_path());
    make_private_folder(folder_.root);
    board_.update([&](RunState& state) {
      state.terms = *hello.terms;
      state.terms_at = state.client_seen_at = now();
    });
    if (takes_up_guard) heartbeat_ = std::jthread(vouch_for_client, folder_, std::cref(channel_));
    return report();
  }

  [[nodiscard]] Message answer(const Survey& request) { return survey_host(folder_.run_id(), request); }

  Message answer(const Claim& request) {
    claim_ = claims::take(folder_.run_id(), request.devices);
    return Claimed{static_cast<bool>(claim_)};
  }

  Message answer(const Pull& request) {
    if (!puller_) puller_.emplace(request);
    return puller_->state(request.patience);
  }

  Message answer(const Upload& /*request*/) {
    const RunState state = board_.update([](RunState& changed) { ++changed.uploader; });
    uploader_ = state.uploader;
    return state.upload;
  }

  void take(const Batch& batch) {
    board_.update([&](RunState& state) {
      if (state.uploader != uploader_ || state.job.phase != Phase::kWaiting) throw LinkLost("superseded");
      Tree work(folder_.work());
      unpack(batch, work);
      for (const Piece& piece : batch.pieces) {
        state.upload = piece.is_last() ? UploadState{state.upload.entries + 1, 0}
                                       : UploadState{state.upload.entries, piece.offset + piece.length};
      }
    });
  }

  Message answer(const Start& start) {
    start_keeper(folder_, start);
    // Docker may yet refuse its arguments, and a client that detaches should hear of that.
    const Instant deadline = now() + 30s;
    while (verdict::read(folder_) == verdict::kNotEntered && report().job.phase == Phase::kRunning &&
           now() < deadline) {
      pause(5ms);
    }
    claim_.close();  // the keeper has it now
    return report();
  }

  Message answer(const Watch& watch) {
    const Instant asked_at = now();
    Report news = report();
    while (news.job.phase == Phase::kRunning && news.stdout_size <= watch.stdout_offset &&
           news.stderr_size <= watch.stderr_offset && now() < asked_at + watch.patience) {
      pause(now() < asked_at + 50ms ? 5ms : 25ms);
      news = report();
    }
    news.bytes = read_spool(folder_.stdout_spool(), watch.stdout_offset, news.stdout_size);
    news.stdout_length = news.bytes.size();
    news.bytes += read_spool(folder_.stderr_spool(), watch.stderr_offset, news.stderr_size);
    return news;
  }

  Message answer(const Stop& /*request*/) {
    board_.update([](RunState& state) { state.cancel_requested = true; });
    return Done{};
  }

  Message answer(const List& /*request*/) {
    Listing listing = list_results(folder_, board_.read());
    ListingPart part;
    const auto send_if_full = [&] {
      if (part.entries.size() + part.busy.size() == kEntriesPerMessage) channel_.send(std::exchange(part, {}));
    };
    for (Entry& entry : listing.entries) {
      part.entries.push_back(std::move(entry));
      send_if_full();
    }
    for (std::string& path : listing.busy) {
      part.busy.push_back(std::move(path));
      send_if_full();
    }
    part.unmatched = std::move(listing.unmatched);
    part.last = true;
    part.job_is_running = board_.read().job.phase == Phase::kRunning && verdict::read(folder_) == verdict::kRunning;
    return part;
  }

  Message answer(const Fetch& fetch) {
    send_results(folder_, fetch.files, [this](Batch batch) { channel_.send(std::move(batch)); });
    return Done{};
  }

  Message answer(const GrowDisk& /*request*/) {
    grow_file_system(folder_.root);
    return report();
  }

  Message answer(const Remove& /*request*/) {
    const RunState state = board_.update([](RunState& changed) { changed.cancel_requested = true; });
    for (const Instant deadline = now() + 30s; report().job.phase == Phase::kRunning && now() < deadline;
         pause(100ms)) {
      kill_remains(folder_, !state.image.empty());
    }
    claims::forget(folder_.run_id());
    if (!remove_tree(folder_.work())) take_ownership(folder_, state);
    if (!remove_tree(folder_.root)) {
      throw Error(fmt::format("cannot remove {} on the machine", printable(folder_.root.native())),
                  "Remove it as root.");
    }
    return Done{};
  }

  template <class Reply>
  static Message answer(const Reply& /*not a request*/) {
    throw Error("the agent was sent something that is not a request");
  }

 private:
  // The status is read before the sizes, so a job that has ended comes with all of its output.
  Report report() {
    notice_dead_keeper(folder_);
    const RunState state = board_.read();
    const fs::space_info disk = fs::space(folder_.root);
    return {.job = state.job,
            .clock = now(),
            .time_left = stop_time(state).at - now(),
            .stdout_size = size_or_zero(folder_.stdout_spool()),
            .stderr_size = size_or_zero(folder_.stderr_spool()),
            .disk_free = disk.available,
            .disk_size = disk.capacity,
            .powered_off_at = state.terms.guarded ? last_power_off() : std::nullopt};
  }

  Channel& channel_;
  RunFolder folder_;
  Board board_;
  std::uint64_t uploader_ = 0;
  Fd claim_;
  std::optional<Puller> puller_;
  std::jthread heartbeat_;
};

void converse(Channel& channel, const fs::path& home) {
  Message request = channel.receive();
  const auto* hello = std::get_if<Hello>(&request);
  if (hello == nullptr || !is_plain(hello->run_id, "")) throw Error("the agent was not greeted");
  Server server(channel, {fs::absolute(home) / "runs" / hello->run_id});
  for (;; request = channel.receive()) {
    if (const auto* batch = std::get_if<Batch>(&request)) {
      server.take(*batch);
    } else {
      channel.send(std::visit([&](const auto& content) { return server.answer(content); }, request));
    }
  }
}

}  // namespace

int serve(const fs::path& home) {
  std::signal(SIGIO, SIG_IGN);  // sent when the job opens a file on which a lease is being tried
  Channel channel(Fd(STDIN_FILENO), Fd(STDOUT_FILENO));
  try {
    converse(channel, home);
  } catch (const LinkLost&) {
    return 0;
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    channel.send(Failure{error.what(), error.cure()});
  }
  return 1;
}

}  // namespace rrun::agent
