#include "control/node_tail.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {

void NodeTail::skip_past_events() { events_offset_ = size_or_zero(files_.events()); }

// A progress bar's carriage return ends a line too, so that it shows as it moves.
std::string NodeTail::labelled_lines(Output& output, std::string_view bytes) const {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    output.open_line += bytes[at];
    const bool is_too_long = output.open_line.size() >= kMiB;
    if (is_too_long) output.open_line += '\n';
    if (bytes[at] == '\n' || is_too_long || (bytes[at] == '\r' && bytes.substr(at + 1, 1) != "\n"))
      text += fmt::format("[node {}] {}", node_.value_or(0), std::exchange(output.open_line, {}));
  }
  return text;
}

void NodeTail::deliver(Output& output, std::uint64_t end, const Audience& audience) {
  if (!audience.output || output.offset >= end) return;
  const Fd file = try_open_file(output.stream == Stream::kStdout ? files_.stdout_log() : files_.stderr_log(), O_RDONLY);
  while (file && output.offset < end) {
    std::string bytes = read_at(file.get(), output.offset, std::min(end - output.offset, kMiB));
    if (bytes.empty()) return;
    output.offset += bytes.size();
    if (node_) bytes = labelled_lines(output, bytes);
    if (!bytes.empty()) audience.output(output.stream, bytes);
  }
}

bool NodeTail::catch_up(const Audience& audience) {
  const std::uint64_t before = stdout_.offset + stderr_.offset + events_offset_;
  // Measured before the events are read, so that no output overtakes an event that came before it.
  const std::uint64_t stdout_bytes = size_or_zero(files_.stdout_log());
  const std::uint64_t stderr_bytes = size_or_zero(files_.stderr_log());
  if (const std::uint64_t size = size_or_zero(files_.events()); audience.event && size > events_offset_) {
    std::string text = read_at(open_file(files_.events(), O_RDONLY).get(), events_offset_, size - events_offset_);
    text.resize(text.rfind('\n') + 1);
    events_offset_ += text.size();
    for (const std::string& line : split(text, '\n')) {
      std::optional<Event> event = parse_event(line);
      if (!event) continue;
      deliver(stdout_, event->stdout_bytes, audience);
      deliver(stderr_, event->stderr_bytes, audience);
      event->node = node_;
      audience.event(*event, line);
    }
  }
  deliver(stdout_, stdout_bytes, audience);
  deliver(stderr_, stderr_bytes, audience);
  return stdout_.offset + stderr_.offset + events_offset_ != before;
}

void NodeTail::finish(const Audience& audience) {
  for (Output* output : {&stdout_, &stderr_}) {
    if (!output->open_line.empty()) audience.output(output->stream, labelled_lines(*output, "\n"));
  }
}

}  // namespace rrun
