// Says what each area of a process is for, by its name and its neighbours.
#pragma once

#include <set>

#include "share/lib/proc/areas.h"

namespace memtrace::agent {

enum class AreaRole : std::uint8_t {
  ours,
  segment,  // shared memory, or a device's
  module,   // a file with code in it
  data_file,
  zeroed_data,  // of the module before it
  main_stack,
  thread_stack,
  main_heap,
  arena,  // a heap that glibc's malloc made for a thread
  anonymous,
};

constexpr bool is_anonymous(AreaRole role) { return role >= AreaRole::zeroed_data; }

// `ram_devices` are those of the file systems in RAM.
std::vector<AreaRole> roles_of(const std::vector<proc::Area>& areas, const std::set<std::uint64_t>& ram_devices);

// Whether the area begins with the zeroed data of the module before it. Where addresses are not randomised, the heap
// follows that at once, and older kernels show both as the heap.
bool has_zeroed_data(const std::vector<proc::Area>& areas, const std::vector<AreaRole>& roles, std::size_t index);

}  // namespace memtrace::agent
