#pragma once

#include "base/files.hpp"
#include "metrics/formats.hpp"

// Reads a job's files as they grow.
namespace rrun {

// By the path that the job gave each, where it is on this computer.
using MetricFiles = std::map<std::string, fs::path>;

bool may_hold_metrics(std::string_view path);

// Links are not followed, and caches and environments are not entered.
MetricFiles metric_files_in(const fs::path& folder);

// What files held before a job began, which is not that job's.
struct FileMark {
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string ends;  // stands for the first and the last bytes that have been read
};
using FileMarks = std::map<std::string, FileMark>;

std::string encode_marks(const MetricFiles& files);
FileMarks decode_marks(std::string_view bytes);

class MetricReader {
 public:
  // `wanted` is read however many other metrics a file has.
  explicit MetricReader(FileMarks marks = {}, std::string wanted = {});

  // Follows these files from now on.
  void choose(const MetricFiles& files);

  // Reads what is new. `cancel_check` is called after each few megabytes.
  void read(const CancelCheck& cancel_check = {});

  // Once the files no longer change: a last row needs no newline.
  void read_last_rows();

  [[nodiscard]] const MetricSources& sources() const { return sources_; }

  // False if a file could not be opened in the last reading.
  [[nodiscard]] bool has_read_all() const { return has_read_all_; }

 private:
  struct File {
    fs::path place;
    FileMark seen;
    std::uint64_t offset = 0;
  };

  void read_file(const std::string& path, File& file, const CancelCheck& cancel_check);
  void replace(const std::string& path, MetricFormat format, int file);

  FileMarks marks_;
  std::string wanted_;
  std::map<std::string, File> files_;
  std::map<std::string, double> checkpoints_;  // from which each source was last read
  MetricSources sources_;
  bool has_read_all_ = true;
};

// Of files that no longer change.
Curves read_curves(const MetricFiles& files);

}  // namespace rrun
