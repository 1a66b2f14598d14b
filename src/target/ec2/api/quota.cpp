#include "target/ec2/api/quota.hpp"

#include <algorithm>
#include <array>

#include "target/ec2/api/failure.hpp"
#include "base/codec.hpp"

namespace rrun::aws {

Quota vcpu_quota(const std::string& type, bool spot) {
  struct Family {
    std::string_view prefix;
    const char* on_demand_code;
    const char* spot_code;
    const char* label;
    const char* spot_label = label;
  };
  constexpr std::array<Family, 8> kFamilies = {{{"dl", "L-6E869C2A", "L-85EED4F7", "DL"},
                                                {"trn", "L-2C3B7624", "L-6B0D517C", "Trn"},
                                                {"inf", "L-1945791B", "L-B5D1601B", "Inf"},
                                                {"g", "L-DB2E81BA", "L-3819A6DF", "G and VT"},
                                                {"vt", "L-DB2E81BA", "L-3819A6DF", "G and VT"},
                                                {"p5", "L-417A185B", "L-C4BD4855", "P", "P5"},
                                                {"p", "L-417A185B", "L-7212CCBC", "P"},
                                                {"", "L-1216C47A", "L-34B43A08", "Standard"}}};
  const Family& family =
      *std::ranges::find_if(kFamilies, [&](const Family& each) { return type.starts_with(each.prefix); });
  if (spot) return {family.spot_code, fmt::format("All {} Spot Instance Requests", family.spot_label)};
  return {family.on_demand_code, fmt::format("Running On-Demand {} instances", family.label)};
}

std::optional<double> quota_value(Client& client, const Quota& quota) try {
  const std::string request = to_json_text(Json{{"ServiceCode", "ec2"}, {"QuotaCode", quota.code}});
  return Json::parse(client.json("servicequotas", client.region(), "ServiceQuotasV20190624.GetServiceQuota", request))
      .at("Quota")
      .at("Value")
      .get<double>();
} catch (const Failure&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

std::string quota_cure(const Quota& quota, const std::string& region) {
  return fmt::format(
      "Ask for that many on top of those in use: aws service-quotas request-service-quota-increase --region {} "
      "--service-code ec2 --quota-code {} --desired-value N",
      region, quota.code);
}

}  // namespace rrun::aws
