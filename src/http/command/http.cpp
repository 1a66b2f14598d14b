#include "http/http.hpp"

#include "http/curl_command.hpp"

namespace rrun {

Http::Http() = default;
Http::~Http() = default;  // NOLINT(performance-trivially-destructible): the other form has connections to close

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): as above
HttpResponse Http::perform(const HttpRequest& request, const CancelCheck& cancel_check) {
  return perform_with_curl(request, current_environment(), cancel_check);
}

}  // namespace rrun
