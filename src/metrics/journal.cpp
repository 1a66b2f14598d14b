#include "metrics/journal.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <span>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

// More than the longest line: 200 metrics with 8,000 points each.
constexpr std::uint64_t kMostJournalBytesAtOnce = 128 * kMiB;

Point point_in(const Json& numbers, std::size_t at) {
  const Json& value = numbers.at(at + 1);
  return {numbers.at(at).get<double>(),
          value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>()};
}

}  // namespace

// A metric is [axis, whether it has had a NaN, the last point, further points to keep], with a point as two numbers.
std::string JournalWriter::news_of(const MetricSources& sources) {
  std::string lines;
  for (const auto& [path, source] : sources) {
    const auto& tracks = source.tracks;
    std::map<std::string, Told>& told = told_[path];
    const bool goes_on = std::ranges::all_of(told, [&](const auto& each) {
      const auto track = tracks.find(each.first);
      return track != tracks.end() && track->second.kept.size() >= each.second.kept &&
             is_same_point(track->second.kept[each.second.kept - 1], each.second.last_kept);
    });
    if (!goes_on) told.clear();
    Json line = {{"file", path}, {"metrics", Json::object()}};
    if (told.empty()) line["anew"] = source.format;
    for (const auto& [name, track] : tracks) {
      const Told before = std::exchange(told[name], {track.kept.size(), track.kept.back(), track.last});
      if (before.kept == track.kept.size() && is_same_point(before.last, track.last)) continue;
      Json& numbers = line["metrics"][name] = {track.axis, track.has_had_nan, track.last.at, track.last.value};
      for (const Point& point : std::span(track.kept).subspan(before.kept))
        numbers.insert(numbers.end(), {point.at, point.value});
    }
    if (!goes_on || !line["metrics"].empty()) lines += to_json_text(line) + "\n";
  }
  return lines;
}

bool JournalReader::catch_up() {
  const std::uint64_t before = offset_;
  const std::uint64_t size = size_or_zero(file_);
  const Fd file = size > offset_ ? try_open_file(file_, O_RDONLY) : Fd();
  for (std::uint64_t length = kMiB; file && offset_ < size && length <= kMostJournalBytesAtOnce;) {
    const std::string bytes = read_at(file.get(), offset_, std::min(length, size - offset_));
    const std::size_t whole = bytes.rfind('\n') + 1;
    if (whole == 0 && bytes.size() < length) break;
    if (whole == 0) length *= 2;
    for (const std::string& line : split(std::string_view(bytes).substr(0, whole), '\n')) take(line);
    offset_ += whole;
  }
  return offset_ > before;
}

void JournalReader::take(std::string_view line) try {
  const Json news = parse_json(line);
  if (!news.is_object()) return;
  has_ended_ = news.contains("end");
  if (news.contains("begin")) continue_with(earlier_, curves_of(std::exchange(sources_, {})));
  if (!news.contains("file")) return;
  MetricSource& source = sources_[news["file"]];
  if (news.contains("anew")) source = {news["anew"].get<MetricFormat>()};
  for (const auto& metric : news.at("metrics").items()) {
    const Json& numbers = metric.value();
    const Point last = point_in(numbers, 2);
    Track& track = source.tracks[metric.key()];
    track.last = last;
    track.axis = numbers[0];
    track.has_had_nan = numbers[1];
    for (std::size_t at = 4; at < numbers.size(); at += 2) track.kept.push_back(point_in(numbers, at));
  }
} catch (const Json::exception&) {
  // A line that a full disk has torn.
}

Curves JournalReader::curves() const {
  Curves curves = earlier_;
  continue_with(curves, curves_of(sources_));
  return curves;
}

Curves curves_in_journal(const fs::path& file) {
  JournalReader reader(file);
  reader.catch_up();
  return reader.curves();
}

void copy_to_journal(const fs::path& file, std::uint64_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  const Fd copy = open_file(file, O_WRONLY | O_CREAT);
  ::lseek(copy.get(), static_cast<off_t>(offset), SEEK_SET);
  write_all(copy.get(), bytes, file.native());
}

}  // namespace rrun
