#include "ledger/events.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/bell.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "job/payload.hpp"

namespace rrun {

void name_keys(Event& it, Keys& key) {
  key("type", it.type);
  key("phase", it.phase);
  key("message", it.message);
  key("time", it.time);
  key("seconds", it.seconds);
  key("done", it.done);
  key("total", it.total);
  key("unit", it.unit);
  key("stdout_bytes", it.stdout_bytes);
  key("stderr_bytes", it.stderr_bytes);
}

std::optional<Event> parse_event(std::string_view line) try {
  return Json::parse(line).get<Event>();
} catch (const Json::exception&) {
  return std::nullopt;
}

void EventLog::begin(const std::string& phase, const std::string& message) {
  phase_ = phase;
  began_at_ = now();
  next_progress_at_ = began_at_;
  write({.type = "begin", .phase = phase, .message = message});
}

void EventLog::progress(std::uint64_t done, std::uint64_t total, const std::string& unit) {
  if (now() < next_progress_at_) return;
  next_progress_at_ = now() + (now() < began_at_ + 30s ? 200ms : 1s);
  write({.type = "progress", .phase = phase_, .done = done, .total = total, .unit = unit});
}

void EventLog::end(const std::string& message) {
  time_by_phase_[phase_] += now() - began_at_;
  write({.type = "end", .phase = phase_, .message = message, .seconds = now() - began_at_});
}

void EventLog::write(Event event) {
  const std::scoped_lock lock(mutex_);
  event.time = now();
  event.message = mask_tokens(event.message);
  event.stdout_bytes = size_or_zero(files_.stdout_log());
  event.stderr_bytes = size_or_zero(files_.stderr_log());
  Json fields = event;
  fields["run"] = files_.root.filename().native();
  if (event.type != "end") fields.erase("seconds");
  for (const char* key : {"done", "total", "unit"}) {
    if (event.type != "progress") fields.erase(key);
  }
  const std::string line = to_json_text(fields) + "\n";
  const Fd file = try_open_file(files_.events(), O_WRONLY | O_CREAT | O_APPEND);
  [[maybe_unused]] const auto written = ::write(file.get(), line.data(), line.size());
  ring_bells(files_.root, event.type == "warning" ? News::kRecords : News::kOutput);
}

}  // namespace rrun
