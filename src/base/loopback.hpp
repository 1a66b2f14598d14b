#pragma once

namespace rrun {

// Whether a server could listen on this port of 127.0.0.1.
bool is_port_free(int port);

// One that is, below the range from which outgoing connections get theirs.
int find_free_port(bool (*is_free)(int port) = is_port_free);

}  // namespace rrun
