#pragma once

#include <string>

#include "ledger/ledger.hpp"

namespace rrun::relay {

// On a controller, whether or not it is still at work: takes an encoded `Question`, and returns encoded `News`.
std::string answer(Ledger& ledger, std::string_view question);

}  // namespace rrun::relay
