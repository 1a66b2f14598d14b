#pragma once

namespace rrun::cli {

const char* version();

}  // namespace rrun::cli
