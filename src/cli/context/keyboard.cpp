#include "cli/context/keyboard.hpp"

#include <poll.h>
#include <unistd.h>

namespace rrun::cli {
namespace {

constexpr char kLeave = '\x1d';  // Ctrl-]
constexpr char kEndOfInput = '\x04';

Keyboard::Kind kind_for(const RunRecord& run) {
  using enum Keyboard::Kind;
  return !run.screen ? kBytes : ::isatty(STDIN_FILENO) != 0 ? kTerminalToJob : kBytesToTerminal;
}

}  // namespace

bool has_terminal() { return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0; }

int Keyboard::source() const { return has_ended_ || waiting_.size() >= kMiB ? -1 : STDIN_FILENO; }

void Keyboard::read() {
  while (source() >= 0 && wait_until_ready(STDIN_FILENO, POLLIN, 0s)) {
    has_ended_ = !read_some(STDIN_FILENO, waiting_, kMiB);
    if (has_ended_ && kind_ == Kind::kBytesToTerminal) waiting_ += kEndOfInput;
  }
  if (const auto at = kind_ == Kind::kTerminalToJob ? waiting_.find(kLeave) : std::string::npos;
      at != std::string::npos) {
    waiting_.resize(at);
    has_ended_ = has_left_ = true;
  }
}

int Keyboard::converse(AgentLink& link, const std::function<std::optional<int>(const wire::Shown&)>& show) {
  const bool is_terminal = kind_ == Kind::kTerminal || kind_ == Kind::kTerminalToJob;
  std::optional<Screen> screen_sent;
  bool is_answered = true;
  bool is_end_sent = false;
  while (true) {
    read();
    const std::optional<Screen> screen = is_terminal ? std::optional(own_screen()) : std::nullopt;
    const bool is_last = has_ended_ && (kind_ == Kind::kBytes || kind_ == Kind::kNone);
    if (is_answered && (!waiting_.empty() || screen != screen_sent || is_last != is_end_sent)) {
      is_answered = false;
      link.send(wire::Type{typist_, offset_, waiting_, is_end_sent = is_last, screen_sent = screen});
    }
    const std::optional<wire::Message> message = link.receive_within(kCancelCheckInterval, source());
    if (const auto* typed = message ? std::get_if<wire::Typed>(&*message) : nullptr) {
      waiting_.erase(0, typed->offset - offset_);
      offset_ = typed->offset;
      is_answered = true;
    }
    const auto* shown = message ? std::get_if<wire::Shown>(&*message) : nullptr;
    if (const std::optional<int> status = shown ? show(*shown) : std::nullopt) return *status;
  }
}

JobInput::JobInput(Context& context, const RunRecord& run)
    : context_(context),
      run_id_(run.id),
      has_terminal_(kind_for(run) == Keyboard::Kind::kTerminalToJob),
      keyboard_(kind_for(run)) {}

void JobInput::stop() {
  is_stopping_ = true;
  if (typing_.joinable()) typing_.join();
  is_stopping_ = false;
  context_.display().hand_over_keys(false);
}

void JobInput::operator()() {
  if (keyboard_.has_left()) {
    stop();
    context_.display().note(
        fmt::format("The job goes on; `rrun attach -i {0}` returns to it, and `rrun cancel {0}` stops it", run_id_));
    throw Cancelled();
  }
  const RunRecord run = context_.ledger().run(run_id_);
  if (run.life.stage != Stage::kRunning || run.life.parked || run.life.queued) return stop();
  if (typing_.joinable()) return;
  context_.display().hand_over_keys(has_terminal_);
  typing_ = std::thread([this, transport = transport_to(context_.ledger(), run)] {
    const CancelCheck cancel_check = [this] {
      keyboard_.read();  // so that Ctrl-] works while the link is down
      if (is_stopping_) throw Cancelled();
    };
    while (!is_stopping_) {
      try {
        AgentLink link(*transport, cancel_check);
        link.ask<wire::Report>(wire::Hello{run_id_});
        keyboard_.converse(link, {});
      } catch (const std::exception&) {  // the supervisor has the same trouble, and tells of it
        for (int tick = 0; tick < 5 && !is_stopping_; ++tick) pause(kCancelCheckInterval, [this] { keyboard_.read(); });
      }
    }
  });
}

}  // namespace rrun::cli
