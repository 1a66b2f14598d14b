#include "base/hash.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "transport/agents.hpp"
#include "transport/transport.hpp"

namespace rrun {
namespace {

constexpr std::string_view kMarker = "rrun-says ";
constexpr std::uint64_t kMostNoise = kMiB;
constexpr Seconds kLongestLogin = 2min;
constexpr Seconds kLongestAgentUpload = 10min;
// Not every transport notices a dead link. ssh does so sooner, and can say more.
constexpr Seconds kLongestSilence = 9 * wire::kPulseInterval;

// One compound command, so that sh has read all of it before anything else is sent. Login scripts may print
// anything, so each answer is a marked line. Copies of the agent that no run has used for a month are removed.
constexpr const char* kBootstrap = R"sh({{
say() {{ printf '\nrrun-says %s\n' "$*"; }}
dir={dir}
say host "$(uname -s)" "$(uname -m)"
read -r hash size || exit
agent=$dir/agents/$hash
if [ ! -x "$agent" ]; then
  (umask 077 && mkdir -p "$dir/agents" && : >"$agent.$$") || {{ say failed; exit; }}
  find "$dir/agents" -type f -mtime +30 -exec rm -f {{}} +
  say send
  head -c "$size" >"$agent.$$" && chmod 755 "$agent.$$" && "$agent.$$" install "$agent" "$hash" ||
    {{ rm -f "$agent.$$"; say failed; exit; }}
fi
touch -c "$agent"
say ready
exec "$agent" serve "$dir"
}}
)sh";

struct Pipes {
  Pipe to_machine = make_pipe();
  Pipe from_machine = make_pipe();
  Pipe complaints = make_pipe();
};

class ShellLine : public Line {
 public:
  ShellLine(const Transport& transport, CancelCheck cancel_check, Pipes pipes)
      : remote_dir_(transport.remote_dir()),
        cancel_check_(std::move(cancel_check)),
        process_(transport.command("sh"), {.input = pipes.to_machine.read_end.get(),
                                           .output = pipes.from_machine.write_end.get(),
                                           .errors = pipes.complaints.write_end.get()}),
        complaints_pipe_(std::move(pipes.complaints.read_end)),
        channel_(std::move(pipes.from_machine.read_end), std::move(pipes.to_machine.write_end),
                 [this] { while_waiting(); }) {
    set_nonblocking(complaints_pipe_.get());
  }

  ~ShellLine() override {
    channel_.close();
    process_.wait_for(200ms);
  }

  void start_agent() try {
    channel_.limit_silence(kLongestLogin);
    channel_.write(fmt::format(fmt::runtime(kBootstrap), fmt::arg("dir", shell_path(remote_dir_))));
    Words host = read_announcement();
    host.resize(3);
    const AgentProgram agent = agent_for(host[1], host[2]);
    channel_.write(fmt::format("{} {}\n", content_hash(agent.bytes), agent.bytes.size()));
    Words answer = read_announcement();
    if (answer == Words{"send"}) {
      channel_.limit_silence(kLongestAgentUpload);
      channel_.write(agent.bytes);
      answer = read_announcement();
    }
    channel_.limit_silence(kLongestSilence);
    if (answer == Words{"ready"}) return;
    process_.wait_for(2s);
    while_waiting();
    throw Error(fmt::format("cannot install rrun's agent in {} on the machine: {}", printable(remote_dir_),
                            last_lines(complaints_, 2)),
                "Choose a --remote-dir that you can write to, that has space, and that is not mounted noexec.");
  } catch (const wire::LinkLost&) {
    explain_loss();
  }

  void send(wire::Message message) override { channel_.send(std::move(message)); }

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

  [[noreturn]] void explain_loss() {
    process_.wait_for(1s);
    read_some(complaints_pipe_.get(), complaints_, kMiB);
    throw wire::LinkLost(trim(complaints_).empty() ? "the connection was closed" : last_lines(complaints_, 3));
  }

  std::string remote_dir_;
  CancelCheck cancel_check_;
  Process process_;
  Fd complaints_pipe_;
  std::string complaints_;
  wire::Channel channel_;
};

}  // namespace

std::string shell_path(std::string_view folder) {
  if (folder.starts_with('/')) return shell_quote(folder);
  if (folder == "~" || folder.starts_with("~/")) folder.remove_prefix(std::min<std::size_t>(folder.size(), 2));
  return "\"$HOME\"/" + shell_quote(folder);
}

std::unique_ptr<Line> Transport::open_line(const CancelCheck& cancel_check) const {
  auto line = std::make_unique<ShellLine>(*this, cancel_check, Pipes());
  line->start_agent();
  return line;
}

}  // namespace rrun
