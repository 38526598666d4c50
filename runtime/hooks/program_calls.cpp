// The one symbol behind memtrace.h and the Fortran module.
#include "runtime/include/memtrace.h"
#include "runtime/record/objects.h"

extern "C" [[gnu::visibility("default")]] void memtrace_call(int what, const void* pointer, size_t size) {
  namespace runtime = memtrace::runtime;
  switch (what) {
    case MEMTRACE_CALL_MARK:
      return runtime::record_mark(static_cast<const char*>(pointer));
    case MEMTRACE_CALL_PAUSE:
      return runtime::set_paused(true);
    case MEMTRACE_CALL_RESUME:
      return runtime::set_paused(false);
    case MEMTRACE_CALL_POOL_ALLOC:
      return runtime::record_pool_block(pointer, size, __builtin_return_address(0));
    case MEMTRACE_CALL_POOL_FREE:
      return runtime::record_pool_free(pointer);
    case MEMTRACE_CALL_POOL_RESET:
      return runtime::record_pool_reset(pointer, size);
    default:
      return;  // from a later header
  }
}
