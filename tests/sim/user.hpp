#pragma once

#include "promises.hpp"

namespace rrun::sim {

// Launches the story, and comes back to it with the commands that rrun advises until nothing is left to do.
void act_out(const Story& story, World& world, Promises& promises);

}  // namespace rrun::sim
