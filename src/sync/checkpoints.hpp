#pragma once

#include "sync/results.hpp"

namespace rrun {

// Rules that keep half a checkpoint from passing for a whole one. Pure.
// `patterns` are those of --checkpoint: each path that matches is one checkpoint. With none, names are the only clue.
// Such a guess may delay a copy or keep a file from being restored, but it never decides that a file is not kept.

// A file that may stay open for as long as the job runs, and is of use at any length.
bool is_log(const std::string& path);

// Counts as busy all that shares a checkpoint with a busy file.
void hold_back_unfinished(Listing& listing, const Words& patterns);

// Leaves out the newest of a row of numbered checkpoints if it lacks a file that the one before it has.
Manifest whole_checkpoints(Manifest mirrored, const Words& patterns);

// What a mirror may delete of `mirrored` because the job did. A checkpoint goes only once a newer one, whose paths
// differ only in their numbers, has arrived and nothing but logs is half written, so that at every moment one whole
// checkpoint is here.
Manifest superseded(const Manifest& mirrored, const Listing& listing);

}  // namespace rrun
