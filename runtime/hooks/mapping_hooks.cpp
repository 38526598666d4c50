#include "runtime/hooks/mapping_hooks.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "runtime/hooks/next.h"
#include "runtime/record/device_recorder.h"
#include "runtime/record/failures.h"
#include "runtime/record/os_call_timer.h"
#include "runtime/record/recorder.h"

namespace memtrace::runtime::hooks {
namespace {

constexpr int kKeepOldMapping = 4;  // MREMAP_DONTUNMAP, which old headers lack

bool is_the_programs(void* caller) { return !this_thread.busy && !is_in_allocator(caller) && !is_in_driver(caller); }

template <typename Call>
auto timed_as(layout::HookedCall which, Call call) {
  return timed(static_cast<std::size_t>(which), call);
}

// A file that is not in RAM is the page cache's, which the kernel can take back.
std::optional<MemoryKind> kind_of(int flags, int file) {
  if ((flags & MAP_ANONYMOUS) != 0) return MemoryKind::mapped;
  if (this_thread.charge_to != nullptr) return std::nullopt;  // MPI's transport maps much, and touches little
  const OwnWork own_work;
  struct statfs system {};
  const bool in_ram = (flags & MAP_SHARED) != 0 && fstatfs(file, &system) == 0 && system.f_type == TMPFS_MAGIC;
  return in_ram ? std::optional(MemoryKind::shared) : std::nullopt;
}

void* refused(const char* call, std::size_t size, void* caller) {
  if (errno == ENOMEM && is_the_programs(caller)) record_failure(MemoryKind::mapped, call, size, ENOMEM, caller);
  return MAP_FAILED;
}

// The kernel refuses any other range, and leaves the mappings as they are.
bool is_valid_range(void* address, std::size_t size) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  return size != 0 && size < machine::kAddressSpace && start == kernel::whole_pages(start);
}

}  // namespace

void* mmap(void* address, std::size_t size, int protection, int flags, int file, off_t offset, void* caller) {
  void* start =
      timed_as(layout::HookedCall::mmap, [=] { return next.mmap(address, size, protection, flags, file, offset); });
  // A program that asks for huge pages or one place is as a rule only trying.
  if (start == MAP_FAILED) return (flags & (MAP_HUGETLB | MAP_FIXED)) != 0 ? start : refused("mmap", size, caller);
  if (const auto kind = is_the_programs(caller) ? kind_of(flags, file) : std::nullopt) {
    record_mapping(*kind, start, size, caller);
  } else if ((flags & MAP_FIXED) != 0) {
    record_unmapping(start, size);
  }
  return start;
}

int munmap(void* address, std::size_t size) {
  if (is_valid_range(address, size)) record_unmapping(address, size);
  return timed_as(layout::HookedCall::munmap, [=] { return next.munmap(address, size); });
}

// Changing part of a mapping splits it, which may be one too many. A range that is not mapped gives ENOMEM too.
int mprotect(void* address, std::size_t size, int protection, void* caller) {
  const int result = timed_as(layout::HookedCall::mprotect, [=] { return next.mprotect(address, size, protection); });
  if (result == 0 || errno != ENOMEM) return result;
  const bool is_mapped = syscall(SYS_msync, address, size, MS_ASYNC) == 0;
  errno = ENOMEM;
  if (is_mapped) refused("mprotect", size, caller);
  return result;
}

void* mremap(void* address, std::size_t size, std::size_t new_size, int flags, void* target, void* caller) {
  if ((flags & ~MREMAP_MAYMOVE) == 0) target = nullptr;
  const auto old = is_valid_range(address, size) ? record_unmapping(address, size) : std::nullopt;
  void* start =
      timed_as(layout::HookedCall::mremap, [=] { return next.mremap(address, size, new_size, flags, target); });
  if (old && (start == MAP_FAILED || (flags & kKeepOldMapping) != 0)) undo_unmapping(address, size, old->stack);
  if (start == MAP_FAILED) return (flags & MREMAP_MAYMOVE) != 0 ? refused("mremap", new_size, caller) : start;
  if (old && is_the_programs(caller)) {
    record_mapping(old->kind, start, new_size, caller);
  } else if ((flags & MREMAP_FIXED) != 0) {
    record_unmapping(start, new_size);
  }
  return start;
}

}  // namespace memtrace::runtime::hooks
