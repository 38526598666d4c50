// Follows the regions that a program opens and closes on each thread. It keeps errno.
// A region that has been seen before takes no lock and no system call.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/ledger/names.h"

namespace memtrace::runtime {

// A pop is matched only by a push through the same interface.
enum class RegionSource : std::uint8_t { program, kokkos, nvtx, roctx, itt, count };

// Each returns how many of the source's regions lie around this one. That is -1 for a pop that has no push.
int push_region(RegionSource source, std::string_view name);
int pop_region(RegionSource source);

// As far as a name is kept. Null is no text.
std::string_view name_in(const char* text);

// Of the present ledger, which is also what `parent` must be of. Null if there is no room.
Name* name_for(Name* parent, layout::NameKind kind, std::string_view text);

}  // namespace memtrace::runtime
