#pragma once

#include "base/codec.hpp"
#include "cli/views/views.hpp"

namespace rrun::cli {

// {parameters, options, code, packages}: in each the rows {name, values} whose values, one for each run, are not all
// alike. And `commit_diffs`: for each run, what git has changed in those files since the first run's commit.
OrderedJson differences_of(Ledger& ledger, const std::vector<RunView>& runs);

}  // namespace rrun::cli
