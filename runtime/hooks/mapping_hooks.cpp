#include "runtime/hooks/mapping_hooks.h"

#include "runtime/hooks/next.h"
#include "runtime/record/recorder.h"

namespace memtrace::runtime::hooks {
namespace {

constexpr int kKeepOldMapping = 4;  // MREMAP_DONTUNMAP, which old headers lack

bool is_the_programs(void* caller) { return !this_thread.busy && !is_in_allocator(caller); }

// The kernel refuses any other range, and leaves the mappings as they are.
bool is_valid_range(void* address, std::size_t size) {
  constexpr std::size_t kAddressSpace = std::size_t{1} << 47;
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  return size != 0 && size < kAddressSpace && start == kernel::whole_pages(start);
}

}  // namespace

void* mmap(void* address, std::size_t size, int protection, int flags, int file, off_t offset, void* caller) {
  void* start = next.mmap(address, size, protection, flags, file, offset);
  if (start == MAP_FAILED) return start;
  if ((flags & MAP_ANONYMOUS) != 0 && is_the_programs(caller)) {
    record_mapping(start, size, caller);
  } else if ((flags & MAP_FIXED) != 0) {
    record_unmapping(start, size);
  }
  return start;
}

int munmap(void* address, std::size_t size) {
  if (is_valid_range(address, size)) record_unmapping(address, size);
  return next.munmap(address, size);
}

void* mremap(void* address, std::size_t size, std::size_t new_size, int flags, void* target, void* caller) {
  const auto old = is_valid_range(address, size) ? record_unmapping(address, size) : std::nullopt;
  void* start = next.mremap(address, size, new_size, flags, target);
  if (old && (start == MAP_FAILED || (flags & kKeepOldMapping) != 0)) undo_unmapping(address, size, *old);
  if (start == MAP_FAILED) return start;
  if (old && is_the_programs(caller)) {
    record_mapping(start, new_size, caller);
  } else if ((flags & MREMAP_FIXED) != 0) {
    record_unmapping(start, new_size);
  }
  return start;
}

}  // namespace memtrace::runtime::hooks
