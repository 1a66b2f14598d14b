#pragma once

#include "base/fd.hpp"

// Lets a process sleep until another has written something for it. The one that waits hangs a named pipe in a folder,
// and whoever writes there puts a byte into it. A ring is only a hint: a writer may die first, be of an older release
// or run on another host, so those who wait also look unasked.
namespace rrun {

enum class News { kRecords, kOutput };

// Never waits, and never fails.
void ring_bells(const fs::path& folder, News news = News::kRecords);

// Hang it before the first look at what it stands for. All bells of a process sound as one.
class Bell {
 public:
  // One for `kOutput` hears of records too. It is deaf if the folder is missing, or its file system has no named pipes.
  explicit Bell(const fs::path& folder, News wanted = News::kRecords);
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell();

  [[nodiscard]] bool is_deaf() const { return path_.empty(); }

  // What can be read once one has rung, or -1 unless all of them hear.
  static int descriptor();
  // Whether one has rung since the last call.
  static bool has_rung();

 private:
  fs::path path_;
};

// The pauses of a loop that waits for news. They grow while there is none, and are far shorter without bells.
class Vigil {
 public:
  explicit Vigil(Seconds longest = 2s) : longest_(longest) {}

  void note_news() { last_news_at_ = now(); }

  // Returns when a bell has rung, or it is time to look anyway.
  void rest(const CancelCheck& cancel_check = {});
  // The same. True if it is because `input` can be read.
  bool rest_unless_readable(int input, Seconds at_most);

 private:
  [[nodiscard]] Seconds patience() const;

  Seconds longest_;
  Instant last_news_at_ = now();
};

}  // namespace rrun
