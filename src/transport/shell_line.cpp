#include <poll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <future>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "transport/agent_link.hpp"
#include "transport/agents.hpp"
#include "transport/transport.hpp"

namespace rrun {
namespace {

constexpr std::string_view kMarker = "rrun-says ";
constexpr std::uint64_t kMostNoise = kMiB;
constexpr Seconds kFar = 25ms;  // at which one connection carries 80 MB a second
constexpr Seconds kLongestLogin = 2min;
constexpr Seconds kLongestAgentUpload = 10min;
// Not every transport notices a dead link. ssh does so sooner, and can say more.
constexpr Seconds kLongestSilence = 9 * wire::kPulseInterval;

// One compound command, so that sh has read all of it before anything else is sent. Login scripts may print
// anything, so each answer is a marked line. Copies of the agent that no run has used for a month are removed.
constexpr const char* kBootstrap = R"sh({{
say() {{ printf '\nrrun-says %s\n' "$*"; }}
dir={dir}
host=$(uname -sm)
case $host in
{cases}*) say host "$host"; exit;;
esac
agent=$dir/agents/$hash
if [ ! -x "$agent" ]; then
  (umask 077 && mkdir -p "$dir/agents" && : >"$agent.$$") || {{ say failed; exit; }}
  find "$dir/agents" -type f -mtime +30 -exec rm -f {{}} +
  say send "$host"
  head -c "$size" >"$agent.$$" && chmod 755 "$agent.$$" && "$agent.$$" install "$agent" "$hash" ||
    {{ rm -f "$agent.$$"; say failed; exit; }}
fi
say ready
exec "$agent" serve "$dir"
}}
)sh";

// The branches of its `case`.
const std::string& agents_by_host() {
  static const std::string kCases =
      join(each_of(embedded_agents(),
                   [](const AgentProgram& agent) {
                     return fmt::format("'Linux {}') hash={} size={};;\n", agent.architecture,
                                        content_hash(agent.bytes), agent.bytes.size());
                   }),
           "");
  return kCases;
}

class ShellLine : public Line {
 public:
  ShellLine(PipedChild child, std::string remote_dir, CancelCheck cancel_check, LaneCommand for_lanes = {})
      : remote_dir_(std::move(remote_dir)),
        for_lanes_(std::move(for_lanes)),
        cancel_check_(std::move(cancel_check)),
        process_(std::move(child.process)),
        adopted_(std::move(child.adopted)),
        complaints_pipe_(std::move(child.errors)),
        channel_(std::move(child.output), std::move(child.input), [this] { while_waiting(); }) {
    set_nonblocking(complaints_pipe_.get());
    channel_.limit_silence(kLongestSilence);
  }

  ~ShellLine() override {
    end_lanes();
    channel_.close();
    if (process_) process_->wait_for(patience_at_end_);
  }

  void start_agent() try {
    channel_.limit_silence(kLongestLogin);
    channel_.write(fmt::format(fmt::runtime(kBootstrap), fmt::arg("dir", shell_path(remote_dir_)),
                               fmt::arg("cases", agents_by_host())));
    Words answer = read_announcement();
    if (!answer.empty() && is_one_of(answer.front(), {"host", "send"})) {
      answer.resize(3);
      const AgentProgram agent = agent_for(answer[1], answer[2]);  // or the error for a host that none fits
      channel_.limit_silence(kLongestAgentUpload);
      channel_.write(agent.bytes);
      answer = read_announcement();
    }
    channel_.limit_silence(kLongestSilence);
    if (answer == Words{"ready"}) return;
    hear_last_words(2s);
    throw Error(fmt::format("cannot install rrun's agent in {} on the machine: {}", printable(remote_dir_),
                            last_lines(complaints_, 2)),
                "Choose a --remote-dir that you can write to, that has space, and that is not mounted noexec.");
  } catch (const wire::LinkLost&) {
    explain_loss();
  }

  void send(wire::Message message) override { channel_.send(std::move(message)); }

  void widen() override {
    if (!for_lanes_ || !lanes_.empty()) return;
    const std::string name = random_id(20);
    const Instant asked_at = now();
    send(wire::Widen{name});
    AgentLink::expect<wire::Done>(AgentLink::unless_failure(receive()));
    if (now() < asked_at + kFar) return send(wire::Widen{});
    is_narrowing_ = false;
    const Command command = for_lanes_();
    for (std::size_t number = 1; number <= wire::kMostLanes; ++number)
      lanes_.push_back(std::async(std::launch::async, &ShellLine::open_lane, this, command, wire::Join{name, number}));
  }

  void narrow() override {
    if (lanes_.empty()) return;
    send(wire::Widen{});
    end_lanes();
  }

  wire::Message receive() override try { return channel_.receive(); } catch (const wire::LinkLost&) {
    explain_loss();
  }

  std::optional<wire::Message> receive_within(Seconds patience, int other) override try {
    return channel_.receive_within(patience, other);
  } catch (const wire::LinkLost&) {
    explain_loss();
  }

  [[nodiscard]] std::pair<int, int> ends() const override { return channel_.ends(); }

 private:
  // Nothing if the host allows no further connection, or leads it elsewhere. The transfer then goes on without.
  std::unique_ptr<ShellLine> open_lane(const Command& command, const wire::Join& join) try {
    auto lane = std::make_unique<ShellLine>(PipedChild::start(command), remote_dir_, [this] {
      if (is_narrowing_) throw Cancelled();
    });
    lane->patience_at_end_ = 0s;
    lane->start_agent();
    lane->send(join);
    if (!std::holds_alternative<wire::Done>(lane->receive())) return nullptr;
    auto [input, output] = lane->channel_.release();
    channel_.add_lane(join.lane, std::move(input), std::move(output));
    return lane;
  } catch (const Error&) {
    return nullptr;
  } catch (const Cancelled&) {
    return nullptr;
  }

  void end_lanes() {
    is_narrowing_ = true;
    lanes_.clear();  // which waits for those that are still logging in
    channel_.drop_lanes();
  }

  Words read_announcement() {
    std::string line;
    for (std::uint64_t seen = 0; seen < kMostNoise; ++seen) {
      line += channel_.read(1);
      if (!line.ends_with('\n')) continue;
      if (line.starts_with(kMarker)) return split(trim(line.substr(kMarker.size())), ' ');
      complaints_ += std::exchange(line, {});
    }
    throw Error("the login on the machine prints without end: " + last_lines(complaints_, 2),
                "Check its shell start-up files.");
  }

  void while_waiting() {
    if (cancel_check_) cancel_check_();
    read_some(complaints_pipe_.get(), complaints_, kMiB);
    if (complaints_.size() > kMiB) complaints_.erase(0, complaints_.size() - kKiB);
  }

  void hear_last_words(Seconds patience) {
    const Instant end = now() + patience;
    if (process_) process_->wait_for(patience);
    while (wait_until_ready(complaints_pipe_.get(), POLLIN, process_ ? 0s : end - now()) &&
           read_some(complaints_pipe_.get(), complaints_, kMiB) && complaints_.size() < 2 * kMiB)
      continue;
  }

  [[noreturn]] void explain_loss() {
    hear_last_words(1s);
    throw wire::LinkLost(trim(complaints_).empty() ? "the connection was closed" : last_lines(complaints_, 3));
  }

  std::string remote_dir_;
  LaneCommand for_lanes_;
  CancelCheck cancel_check_;
  std::optional<Process> process_;
  std::optional<AdoptedProcess> adopted_;
  Fd complaints_pipe_;
  std::string complaints_;
  wire::Channel channel_;
  Seconds patience_at_end_ = 200ms;

  std::atomic<bool> is_narrowing_ = false;
  std::vector<std::future<std::unique_ptr<ShellLine>>> lanes_;
};

}  // namespace

std::string shell_path(std::string_view folder) {
  if (folder.starts_with('/')) return shell_quote(folder);
  if (folder == "~" || folder.starts_with("~/")) folder.remove_prefix(std::min<std::size_t>(folder.size(), 2));
  return "\"$HOME\"/" + shell_quote(folder);
}

std::unique_ptr<Line> Transport::open_line(const CancelCheck& cancel_check) const {
  return open_line_on(PipedChild::start(command("sh")), cancel_check);
}

std::unique_ptr<Line> Transport::open_line_on(PipedChild shell, const CancelCheck& cancel_check) const {
  auto line = std::make_unique<ShellLine>(std::move(shell), remote_dir_, cancel_check, lane_command("sh"));
  line->start_agent();
  return line;
}

std::unique_ptr<Line> LocalTransport::open_line(const CancelCheck& cancel_check) const {
  utsname system{};
  ::uname(&system);
  const AgentProgram agent =
      agent_for(static_cast<const char*>(system.sysname), static_cast<const char*>(system.machine));
  const fs::path place = fs::path(remote_dir()) / "agents" / content_hash(agent.bytes);
  if (place.is_relative() || ::access(place.c_str(), X_OK) != 0) return Transport::open_line(cancel_check);
  return std::make_unique<ShellLine>(PipedChild::start({{place, "serve", remote_dir()}, {}, environment_}),
                                     remote_dir(), cancel_check);
}

}  // namespace rrun
