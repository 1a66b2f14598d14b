#pragma once

namespace rrun {

const char* version();

}  // namespace rrun
