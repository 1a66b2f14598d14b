#pragma once

// What --notify posts. The machine and the supervisor both send these; see docs/internals/notices.md for which does
// when.

#include <optional>

#include "base/text.hpp"
#include "base/time.hpp"
#include "http/http.hpp"
#include "metrics/metrics.hpp"

namespace rrun {

struct Notice {
  std::string event;  // ended, diverged, near_limit, reclaimed, waiting, parked or terminated
  std::string run;
  std::string name;
  std::string state;     // as in `rrun ls`
  std::string headline;  // goes on from the run's name
  std::optional<int> exit_code;
  std::optional<double> cost_usd;
  Metrics metrics;
  std::string next;  // the command to type
};

// "succeeded", "failed with status 3" and so on, with `why` after it.
std::string ending_headline(const std::string& state, std::optional<int> exit_code, const std::string& why);

struct Post {
  std::string content_type;
  std::string body;
};

// In the form that the service at `url` documents, or else as JSON.
Post post_for(const std::string& url, const Notice& notice);

// Tries up to three times. Returns a warning if it fails, which names only the host: the rest of the URL is a secret.
std::string deliver(const std::string& url, const Notice& notice,
                    const std::function<HttpResponse(const HttpRequest&)>& perform);

}  // namespace rrun
