#pragma once

#include "base/codec.hpp"
#include "base/text.hpp"

// Reading and showing the objects of Kubernetes.
namespace rrun::kube {

// What lies at a path such as "status/conditions/0". Null, or empty, if nothing does.
const Json& field(const Json& object, std::string_view path);
std::string text_at(const Json& object, std::string_view path);

// The first in a list whose `key` has that value, or null.
const Json& find_in(const Json& list, const char* key, std::string_view value);
// The condition of that type if it holds, or null.
const Json& condition(const Json& object, std::string_view type);

// Such as 500m or 2Gi. 0 if it is none.
double quantity(std::string_view text);

std::string to_yaml(const Json& value);

}  // namespace rrun::kube
