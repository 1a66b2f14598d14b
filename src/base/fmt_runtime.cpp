// Debian has no static fmt for the agent to link, and header-only fmt adds seconds to every file that uses it.
// So the functions that <fmt/core.h> calls are compiled here, once.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] constexpr std::string (*kVformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;
[[gnu::used]] constexpr auto kAssertFail = &fmt::detail::assert_fail;

}  // namespace
