#pragma once

#include "base/text.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// What keeps a folder here and one on a dev machine alike. Pure. Folders are left out: they come with their files.

// Each side's files, as they are or as they were when they last agreed.
struct Sides {
  Manifest here;
  Manifest there;
};

struct SyncPlan {
  Manifest send;
  Manifest fetch;
  Manifest conflicts;  // the machine's versions of files that both sides changed
  Words remove_there;  // nothing is ever removed here
};

SyncPlan plan_two_way(const Sides& agreed, const Sides& present);

// train.py becomes train.conflict-MARK.py, so that it still opens with the right program.
std::string conflict_name(const std::string& path, const std::string& mark);

}  // namespace rrun
