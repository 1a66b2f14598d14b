#pragma once

// An instance with several network cards cannot become a small type, and its own is dear and often not to be had. So
// its root volume goes to a stand-in: a small instance with the same tags. The instance itself stays, stopped and at no
// cost, until the run is released, as a dev machine gets its volume back.
//
// Each step looks at what AWS shows, so any computer can go on with a move that another has left half done.

#include "target/ec2/api/instances.hpp"

namespace rrun::ec2 {

bool is_stand_in(const aws::Instance& instance);

// The run's volume, wherever it is.
std::string volume_of(const aws::Instance& instance);

// Of those that may share a volume, the one to show for all. `instances` may hold any others besides.
bool speaks_for_its_volume(const aws::Instance& instance, const std::vector<aws::Instance>& instances);

// The instance and its stand-ins, as far as they have not ended.
std::vector<aws::Instance> instances_sharing(aws::Client& client, const std::string& volume);

// It exists, and is attached to nothing.
bool is_loose(aws::Client& client, const std::string& volume);

// Returns it stopped. `order` needs only what a description of `own` does not tell.
aws::Instance ensure_stand_in(aws::Client& client, const aws::Instance& own, aws::LaunchOrder order);

// To a stopped instance, whose present root volume is deleted.
void move_volume(aws::Client& client, const std::string& volume, const aws::Instance& to);

// With any volume that they were launched with.
void end_stand_ins(aws::Client& client, const std::string& volume);

// These two are for the end of the run, whose volume may be attached to none of them.
void end_all_sharing(aws::Client& client, const std::string& volume);
void delete_loose_volumes(aws::Client& client, const std::string& volume);

}  // namespace rrun::ec2
