#pragma once

#include <cstdint>

#include "metrics/metrics.hpp"

// What has been read of one file, and how the files of a job come together.
namespace rrun {

// From the weakest to the strongest. Stored by number.
enum class MetricFormat {
  kTensorBoard = 10,
  kCsv = 20,
  kOtherLines = 30,
  kObject = 40,  // metrics.json
  kTrainerState = 50,
  kLines = 60,    // metrics.jsonl
  kSummary = 70,  // all_results.json
};

// One metric of one file. Which values are kept depends only on their number, so it is the same for all trials, and
// what is kept stays kept: the first 512, and then 256 more each time that their number doubles.
struct Track {
  std::string axis;
  std::vector<Point> kept;
  Point last;
  std::uint64_t count = 0;
  bool has_had_nan = false;

  void add(Point point);
};

struct MetricSource {
  MetricFormat format = MetricFormat::kLines;
  std::map<std::string, Track, std::less<>> tracks;
  std::string wanted;       // the name for which there is always room
  std::uint64_t lines = 0;  // that have had no axis

  void add(std::string_view name, std::string_view axis, Point point);
};

// By the path of the file.
using MetricSources = std::map<std::string, MetricSource>;

// How strongly a key claims to be the axis of its record: 0 is the strongest, and nothing means that it is none.
std::optional<std::size_t> rank_as_axis(std::string_view key);

bool is_same_point(Point one, Point other);

Curves curves_of(const MetricSources& sources);

// For a job that has started again. Where it has gone back to a checkpoint, the earlier points give way.
void continue_with(Curves& curves, const Curves& later);

}  // namespace rrun
