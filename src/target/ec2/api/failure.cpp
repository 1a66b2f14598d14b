#include "target/ec2/api/failure.hpp"

#include <pugixml.hpp>

#include "base/codec.hpp"
#include "base/text.hpp"

namespace rrun::aws {
namespace {

struct Complaint {
  std::string code;
  std::string message;
};

Complaint read_complaint(const std::string& body) {
  if (const Json reply = Json::parse(body, nullptr, false); reply.is_object()) {
    const std::string type = text_in(reply, "__type");
    return {type.substr(type.find('#') + 1), text_in(reply, "message") + text_in(reply, "Message")};
  }
  pugi::xml_document document;
  document.load_string(body.c_str());
  const pugi::xml_node error = document.find_node([](pugi::xml_node node) { return !node.child("Code").empty(); });
  return {error.child_value("Code"), error.empty() ? body.substr(0, 200) : error.child_value("Message")};
}

std::string cure_for(const std::string& code, const std::string& message, const std::string& action,
                     Reaction reaction) {
  if (contains(message, "Instance Profile") && contains(message, "(rrun-"))
    return "Run `rrun setup aws` once. If you have just done so, AWS may need a minute to know its roles.";
  if (is_one_of(code, {"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}))
    return fmt::format("Ask your administrator to allow {}; `rrun iam-policy` prints the policy that rrun needs.",
                       action);
  if (code == "OptInRequired") return "Subscribe to the AMI in the AWS Marketplace, or finish activating the account.";
  if (code == "PendingVerification")
    return "AWS checks an account at its first use of a region, mostly within minutes. Add --wait-for-capacity 1h.";
  if (code == "Blocked") return "AWS is holding the account back: ask AWS Support.";
  if (code == "AuthFailure.ServiceLinkedRoleCreationNotPermitted")
    return "Have an administrator run once: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com";
  if (code == "ReservationCapacityExceeded") return "The reservation is in use: free it, or leave it out.";
  if (code == "TagPolicyViolation") return "Add the tags that your organisation demands with --tag.";
  if (code.starts_with("InvalidAMIID")) return "AMI ids differ by region: check --ami and --region.";
  if (code == "InvalidBlockDeviceMapping") return "Give a larger --disk.";
  switch (reaction) {
    case Reaction::kRetry: return "Check the network, and try again.";
    case Reaction::kNextZone: return "Try later, another --region or another type.";
    case Reaction::kNextRegion: return "Ask for a higher limit in the Service Quotas console, or use another --region.";
    case Reaction::kRenewCredentials: return "Renew or check your AWS credentials, and that the region is enabled.";
    case Reaction::kStop: break;
  }
  return "Check the AWS options of the job against this message.";
}

}  // namespace

Reaction classify(std::string_view code, long status) {
  if (is_one_of(code, {"InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientVolumeCapacity",
                       "InsufficientHostCapacity", "UnfulfillableCapacity", "Unsupported",
                       "InsufficientFreeAddressesInSubnet", "SpotMaxPriceTooLow"})) {
    return Reaction::kNextZone;
  }
  if (is_one_of(code, {"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InstanceLimitExceeded",
                       "VolumeLimitExceeded", "VPCIdNotSpecified", "PendingVerification"})) {
    return Reaction::kNextRegion;
  }
  if (is_one_of(code, {"AuthFailure", "RequestExpired", "InvalidClientTokenId", "SignatureDoesNotMatch",
                       "InvalidSignatureException", "UnrecognizedClientException", "ExpiredToken",
                       "ExpiredTokenException"})) {
    return Reaction::kRenewCredentials;
  }
  const bool passing =
      is_one_of(code, {"RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException",
                       "RequestThrottled", "EC2ThrottledException", "RequestTimeout", "PriorRequestNotComplete",
                       "InternalError", "InternalFailure", "ServerInternal", "ServiceUnavailable", "Unavailable"});
  // An answer without a code is not from AWS, and says nothing about what AWS did.
  return passing || code.empty() || status == 429 || status >= 500 ? Reaction::kRetry : Reaction::kStop;
}

Error::Kind Failure::kind_of(std::string_view message, std::string_view code, Reaction reaction) {
  if (reaction == Reaction::kRenewCredentials) return Kind::kCredentials;
  if (reaction != Reaction::kRetry || contains(message, "certificate")) return Kind::kLasting;
  return code.empty() ? Kind::kOffline : Kind::kPassing;
}

Failure failure_from_reply(const std::string& action, const std::string& region, long status, const std::string& body) {
  const Complaint complaint = status == 0 ? Complaint{"", body} : read_complaint(body);
  const Reaction reaction = classify(complaint.code, status);
  const bool is_untrusted = status == 0 && contains(to_lower(body), "certificate");
  const std::string label = !complaint.code.empty() ? complaint.code
                            : status == 0           ? "no answer"
                                                    : fmt::format("HTTP {}", status);
  return {fmt::format("{} failed in {}: {}: {}", action, region, printable(label),
                      printable(trim(complaint.message.substr(0, 500)))),
          is_untrusted ? "If a proxy of your organisation signs for AWS, name its certificate in AWS_CA_BUNDLE."
                       : cure_for(complaint.code, complaint.message, action, reaction),
          complaint.code, reaction};
}

}  // namespace rrun::aws
