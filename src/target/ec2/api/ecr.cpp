#include "target/ec2/api/ecr.hpp"

#include "base/codec.hpp"
#include "text/base64.hpp"

namespace rrun::aws {

std::optional<std::string> ecr_region(const std::string& host) {
  const Words labels = split(host, '.');
  if (labels.size() < 6 || labels[1] != "dkr" || !is_one_of(labels[2], {"ecr", "ecr-fips"})) return std::nullopt;
  // The token opens every registry of the account, so a host that only resembles ECR must not get it.
  const std::string suffix = join({labels.begin() + 4, labels.end()}, ".");
  return is_one_of(suffix, {"amazonaws.com", "amazonaws.com.cn", "amazonaws.eu"}) ? std::optional(labels[3])
                                                                                  : std::nullopt;
}

std::string ecr_login(Client& client) try {
  const Json reply = Json::parse(
      client.json("ecr", client.region(), "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken", "{}"));
  return from_base64(reply.at("authorizationData").at(0).at("authorizationToken").get<std::string>());
} catch (const Json::exception&) {
  throw Error("ECR answered without a token", "Try again.");
}

}  // namespace rrun::aws
