#pragma once

#include "base/text.hpp"
#include "metrics/source.hpp"

// The files that trainers write. What cannot be read is left out; nothing here fails.
namespace rrun {

inline constexpr std::size_t kLargestRecord = std::size_t{1} << 20U;

// What a file's name says of it. A likely one is for metrics, and another only may be.
enum class Promise { kLikely, kPossible, kNone };
Promise promise_of(std::string_view name);

// Those that are written whole, and not added to.
std::optional<MetricFormat> whole_format_of(std::string_view name);

// False if the file is cut short, as it is while it is being written.
bool read_whole_file(int file, MetricSource& into);

// How to read a file that grows.
struct FileLayout {
  MetricFormat format = MetricFormat::kLines;
  char separator = ',';
  Words columns;
  std::size_t axis = 0;  // the number of that column
};

// By the file's name and its first line. Nothing if it holds no metrics, or not yet.
std::optional<FileLayout> layout_of(std::string_view name, std::string_view head);

// Reads the whole records at the start of `bytes`, and returns how many bytes they take. That may be more than `bytes`
// has, for one that is too large to be of use, but is never more than the file has `left`.
std::uint64_t read_records(const FileLayout& layout, std::string_view bytes, std::uint64_t left, MetricSource& into);

}  // namespace rrun
