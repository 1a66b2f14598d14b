#pragma once

#include <initializer_list>

namespace rrun {

// From now on these signals only raise `interruptions()`.
void count_signals(std::initializer_list<int> signals);
int interruptions();

// From now on the end of a child cuts a `poll` short.
void wake_on_child_exit();

// Makes a write to a closed pipe an error instead of a death, and gives closed standard streams a placeholder.
void prepare_standard_streams();

}  // namespace rrun
