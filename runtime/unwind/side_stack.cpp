#include "runtime/unwind/side_stack.h"

#include <sched.h>

#include "runtime/ledger/kernel.h"

namespace memtrace::runtime::unwind {

void* SideStacks::make_stack() {
  // Far more than we need, as a signal handler of the program's may run on it. Untouched pages cost nothing.
  constexpr std::size_t kBytes = 256 << 10;
  auto* base = static_cast<char*>(kernel::map(kBytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK));
  if (base == nullptr) return nullptr;
  syscall(SYS_mprotect, base, getpagesize(), PROT_NONE);
  return base + kBytes;
}

void SideStacks::try_next(std::uint8_t& slot) {
  if (++slot == 0) sched_yield();
}

}  // namespace memtrace::runtime::unwind
