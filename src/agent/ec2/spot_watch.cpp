#include "agent/ec2/spot_watch.hpp"

#include "agent/os/sockets.hpp"
#include "agent/os/threads.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"

namespace rrun::agent {

void watch_for_spot_notice(const std::stop_token& stop, std::atomic<bool>& has_notice) {
  std::string service = environment_value("AWS_EC2_METADATA_SERVICE_ENDPOINT").value_or("http://169.254.169.254");
  if (service.ends_with('/')) service.pop_back();
  do {
    // A fresh token each time, so that one which has expired never passes for "no notice".
    const auto token = ask_over_http("PUT", service + "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds: 60");
    has_notice = token && ask_over_http("GET", service + "/latest/meta-data/spot/instance-action",
                                        fmt::format("X-aws-ec2-metadata-token: {}", trim(*token)));
  } while (!has_notice && !stops_within(stop, 2s));
}

}  // namespace rrun::agent
