#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun {

struct HttpRequest {
  std::string url;
  Words headers;
  std::optional<std::string> body;  // makes it a POST
  std::string signing_scope;        // "REGION:SERVICE"; empty for an unsigned request
  std::string key_id;
  std::string secret_key;
  std::string ca_bundle;
  bool direct_ipv4 = false;  // takes the way that ssh takes: no proxy, no IPv6
  Seconds timeout = 30s;
  std::string method;  // if it is neither GET nor POST
};

struct HttpResponse {
  long status = 0;  // 0: no answer came, and `body` says why
  std::string body;
  std::optional<Instant> date;
};

// Any thread may use it. A program links one of two forms: libcurl, which keeps connections for the next request, or
// the curl command, since libcurl cannot be linked statically.
class Http {
 public:
  Http();
  ~Http();

  HttpResponse perform(const HttpRequest& request, const CancelCheck& cancel_check);

 private:
  void* take_handle();

  std::mutex mutex_;
  std::vector<void*> idle_handles_;
};

std::string percent_encode(std::string_view text);

}  // namespace rrun
