#pragma once

#include "base/codec.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// An array rather than named fields, since a manifest may hold a million of them. New fields go at the end.
inline void to_json(Json& out, const Entry& entry) {
  out = {entry.path, entry.kind, entry.mode, entry.size, entry.modified_ns, entry.changed_ns, entry.link_target};
}

inline void from_json(const Json& in, Entry& entry) {
  entry = {in.at(0), in.at(1), in.at(2), in.at(3), in.at(4), in.at(5), in.at(6)};
}

}  // namespace rrun
