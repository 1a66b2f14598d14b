#pragma once

#include "sync/results.hpp"

namespace rrun {

// Rules that keep half a checkpoint from passing for a whole one. Pure.

// A file that may stay open for as long as the job runs, and is of use at any length.
bool is_log(const std::string& path);

// Counts as busy all that shares a checkpoint's folder with a busy file.
void hold_back_unfinished(Listing& listing);

// Leaves out the newest of a row of numbered checkpoints if it lacks a file that the one before it has.
Manifest whole_checkpoints(Manifest mirrored);

// What a mirror may delete of `mirrored` because the job did. A checkpoint goes only once a newer one, whose paths
// differ only in their numbers, has arrived and nothing but logs is half written, so that at every moment one whole
// checkpoint is here.
Manifest superseded(const Manifest& mirrored, const Listing& listing);

}  // namespace rrun
