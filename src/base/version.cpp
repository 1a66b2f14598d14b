#include "base/version.hpp"

namespace rrun {

const char* version() { return RRUN_VERSION; }

}  // namespace rrun
