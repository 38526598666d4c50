// Completes a capture's nodes: gives each byte that may hold a pointer to a block, to a root, or to the unknown.
#pragma once

#include "agent/holders/capture.h"

namespace memtrace::agent::holders {

void divide_into_pieces(Capture& capture, const Modules& modules);

// A recorded mapping that adjoins one that cannot be used may be part of a reservation, and be reached by an offset
// from that one's start. Returns the starts of all such, in order.
std::vector<Address> reserved_mappings(const Capture& capture);

}  // namespace memtrace::agent::holders
