#include "base/version.hpp"

namespace rrun::cli {

const char* version() { return RRUN_VERSION; }

}  // namespace rrun::cli
