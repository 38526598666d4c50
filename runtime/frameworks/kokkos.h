// A Kokkos tool: Views as labelled blocks, and regions. The user's own tool gets every callback as it would have.
#pragma once

#include <string_view>

namespace memtrace::runtime::frameworks {

// Loads the first of the list, as Kokkos would. False if that fails. The list may be null.
bool load_users_kokkos_tool(const char* libraries);

// Ours, or else that of the user's tool. Null if neither has one, so Kokkos does no work for it.
void* kokkos_callback(const char* name);

}  // namespace memtrace::runtime::frameworks
