#pragma once

#include "job/job.hpp"
#include "job/option.hpp"
#include "ledger/home.hpp"
#include "target/backend.hpp"
#include "target/discovery.hpp"

namespace rrun::ec2 {

std::unique_ptr<Backend> make_backend();

// Its parts, which are defined by topic in the files beside this one.

// What a first launch in an account usually fails on. Creates nothing.
std::vector<Check> examine_account(const Job& job, const Home& home, const CancelCheck& cancel_check);

// Whether this computer has been set up for AWS at all.
bool has_aws_settings();

// This owner's instances and groups. See `Backend::discover`.
Discovery find_by_tags(const SearchScope& scope, const CancelCheck& cancel_check);

// See the methods of `Backend` with these names.
void choose_controller(Job& controller, const Job& work);
Variables variables_for_controller(const MachineRecord& planned, bool is_instance);
SetUp set_up(const SetUpWish& wish, const CancelCheck& cancel_check);
std::string set_up_template(const SetUpWish& wish);

// Prints the least that rrun needs, as JSON. That can change or end only what carries rrun's tag.
Tool iam_policy_tool();

std::vector<Option> all_options();
void check_options(const Job& job);

// With commas between them.
std::string checked_regions(const std::string& text);

}  // namespace rrun::ec2
