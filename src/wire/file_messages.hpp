#pragma once

// The requests that take files to a machine and back.

#include <cstdint>
#include <string>
#include <vector>

#include "sync/batch.hpp"
#include "sync/replica.hpp"
#include "sync/results_folder.hpp"
#include "sync/two_way.hpp"

namespace rrun::wire {

// A part of a packed manifest. Only the last part has a reply, and makes this connection the one that uploads:
// any number of `Batch` follow, which have none, and then `Seal`. -> Needs
struct Upload {
  enum class Place { kWork, kInput, kOverlay };

  Place place = Place::kWork;
  std::string name;
  bool last = false;
  std::string bytes;
  std::string cache_key;  // the job's folder starts from the host's cached copy of that name, and becomes the next
  std::string inodes;     // of the same entries, packed
};

// During an upload, about the older version of a file in `Needs::older`. `bytes` are packed chunks in both: some of its
// groups, whose chunks are wanted; none at first, for all its groups. -> Compared
struct Compare {
  std::string path;
  std::uint64_t unit = 0;
  std::string bytes;
};
struct Compared {
  std::string bytes;
};

struct Seal {};  // -> Sealed

struct Sealed {
  std::string path;
};

// Overlays with a meaning of their own.
inline constexpr const char* kRestored = "restored";  // what the job had written in earlier attempts
inline constexpr const char* kEdits = "edits";        // the files of an `Edit`, which follows their `Seal`. -> Edited
inline constexpr const char* kRepositories = "repositories";  // a folder for each of `Start::repositories`, by number

// -> ListingPart, until one is the last
struct List {
  enum class What {
    kResults,
    kAllFiles,    // of a dev machine
    kUnfinished,  // what a spot notice has kept from being among the results
  };
  What what = What::kResults;
};
struct ListingPart {
  Manifest entries;
  Words busy;
  Words unmatched;
  bool last = false;
  bool job_is_running = false;  // still, after the listing was made; if not, a file may be one that it died writing
};

// -> any number of Batch, then Done. A file that has changed since it was listed is not completed.
struct Fetch {
  std::vector<Wanted> files;
};

// Keeps a `ListingPart` or a `Fetch` inside one frame, even with the longest paths.
inline constexpr std::size_t kEntriesPerMessage = 1000;

}  // namespace rrun::wire
