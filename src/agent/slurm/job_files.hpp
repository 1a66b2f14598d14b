#pragma once

#include "agent/slurm/records.hpp"

// The job's folder on the shared disk, before and between its tries. `keep_alive` is called during all long work.

namespace rrun::agent::slurm {

// What was uploaded and made ready for one run, for another.
void copy_folder(const RunFolder& from, const RunFolder& to, const CancelCheck& keep_alive);

// Makes the files that the node is going to overwrite, so that it can still do so when the quota is used up.
void ready_for_node(const JobFolder& folder, const wire::Start& start);

// Before the first try: the job's own copy, and over it the results of earlier stages and runs.
void furnish(const JobFolder& folder, const Order& order, const CancelCheck& keep_alive);

// Before any other. Sets aside what was only half written, and returns a warning if there was any. After a try that
// `may_still_run`, on a node that is out of touch, it first moves the folder out of that one's reach.
std::string take_up_again(const JobFolder& folder, int tries, bool may_still_run, const CancelCheck& keep_alive);

// As with --resume, a node gets the files that the others have written and that it lacks, but only for one try.
void borrow_from(const std::vector<JobFolder>& nodes, const JobFolder& folder, const CancelCheck& keep_alive);
void give_back_borrowed(const JobFolder& folder);

// New or changed, whatever --output says.
Words changed_paths(const RunFolder& folder);

// For the later stages, which may start long after this one's folder is gone.
void leave_results(const JobFolder& folder, const JobFolder& series, const Manifest& results,
                   const CancelCheck& keep_alive);

}  // namespace rrun::agent::slurm
