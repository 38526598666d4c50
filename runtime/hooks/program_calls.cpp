// The one symbol behind memtrace.h and the Fortran and Python modules.
#include "runtime/include/memtrace.h"
#include "runtime/record/objects.h"
#include "runtime/record/regions.h"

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
    case MEMTRACE_CALL_REGION_PUSH: {  // Fortran gives a length, and the others end the name with a null
      const auto* name = static_cast<const char*>(pointer);
      runtime::push_region(runtime::RegionSource::program,
                           size == 0 ? runtime::name_in(name) : std::string_view(name, size));
      return;
    }
    case MEMTRACE_CALL_REGION_POP:
      runtime::pop_region(runtime::RegionSource::program);
      return;
    default:
      return;  // from a later header
  }
}
