#pragma once

#include "base/files.hpp"
#include "metrics/source.hpp"

// A run's metrics on their way from its machine: JSON lines that are only ever added to, as its output is.
namespace rrun {

// Around the lines of one attempt. The end says that its files were read to theirs.
inline constexpr std::string_view kJournalBegins = "\n{\"begin\":true}\n";
inline constexpr std::string_view kJournalEnds = "{\"end\":true}\n";

class JournalWriter {
 public:
  // The lines that bring a reader from the last call's `sources` to these.
  std::string news_of(const MetricSources& sources);

 private:
  struct Told {
    std::size_t kept = 0;
    Point last_kept;
    Point last;
  };

  std::map<std::string, std::map<std::string, Told>> told_;  // by source and metric
};

class JournalReader {
 public:
  explicit JournalReader(fs::path file) : file_(std::move(file)) {}

  // Reads what has been added. False if nothing has.
  bool catch_up();

  [[nodiscard]] Curves curves() const;
  [[nodiscard]] bool has_begun() const { return offset_ > 0; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  void take(std::string_view line);

  fs::path file_;
  std::uint64_t offset_ = 0;
  Curves earlier_;  // of the attempts before the last
  MetricSources sources_;
  bool has_ended_ = false;
};

// Of the file as it is now.
Curves curves_in_journal(const fs::path& file);

// Adds to a copy of a journal. Two processes may do so at once, since the bytes at each offset never change.
void copy_to_journal(const fs::path& file, std::uint64_t offset, std::string_view bytes);

}  // namespace rrun
