#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

// Each function returns the value in the form that a `Job` holds, or says what is wrong with it.
namespace rrun::checked {

bool boolean(std::string_view text);
Seconds positive_duration(std::string_view text);
std::string not_empty(const std::string& text);
int count(const std::string& text, int least);
std::string targets(const std::string& text);
std::string launcher(const std::string& text);
std::string image(const std::string& text);
std::string output_path(const std::string& text);
std::string run_name(const std::string& text);

bool is_variable_name(std::string_view text);
std::string variable(const std::string& text);
std::string secret_name(const std::string& text);

std::string region(const std::string& text);
std::string regions(const std::string& text);
std::string instance_profile(const std::string& text);
std::string tunnel(const std::string& text);
std::string port_pair(const std::string& text);  // LOCAL:REMOTE
std::string aws_id(const std::string& text, std::string_view prefix);
std::string login_name(const std::string& text);
std::string cidr(const std::string& text);
std::string tag(const std::string& text);

}  // namespace rrun::checked
