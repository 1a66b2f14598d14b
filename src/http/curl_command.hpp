#pragma once

#include "base/environment.hpp"
#include "http/http.hpp"

namespace rrun {

// Through the `curl` of this machine, which has its proxies from `environment`.
HttpResponse perform_with_curl(const HttpRequest& request, const Variables& environment,
                               const CancelCheck& cancel_check);

}  // namespace rrun
