#include "runtime/unwind/side_stack.h"

#include <sched.h>

#include "runtime/ledger/kernel.h"

namespace memtrace::runtime::unwind {

void* SideStacks::make_stack() {
  // We need half. The rest is for the frames of signals that are put off.
  constexpr std::size_t kBytes = 96 << 10;
  auto* base = static_cast<char*>(kernel::map_unforked(kBytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK));
  if (base == nullptr) return nullptr;
  syscall(SYS_mprotect, base, getpagesize(), PROT_NONE);
  return base + kBytes;
}

void SideStacks::try_next(std::uint8_t& slot) {
  slot = (slot + 1) % kStacks;
  if (slot == 0) sched_yield();
}

}  // namespace memtrace::runtime::unwind
