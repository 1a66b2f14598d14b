// S3, through the AWS CLI.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun {

// Runs `aws s3 ARGUMENTS`. `action` completes "cannot ...".
void run_s3(const Words& arguments, const std::string& action, const std::string& cure,
            const CancelCheck& cancel_check);

// Nothing unless the URL names one object.
std::optional<std::string> s3_object_version(const std::string& url, const CancelCheck& cancel_check);

// On a machine.
void require_s3_client(bool may_install, const CancelCheck& cancel_check);

// Cures for a refusal.
inline constexpr const char* kCheckS3Role =
    "Check the URL, and that the role of --instance-profile may use that bucket.";
inline constexpr const char* kCheckS3OnHost = "Check the URL, and the AWS credentials on that host.";
inline constexpr const char* kCheckS3Here =
    "Check your AWS credentials, and that they may read that bucket. That of --store auto needs `rrun setup aws`.";
inline constexpr const char* kListS3 = "aws s3 ls";

}  // namespace rrun
