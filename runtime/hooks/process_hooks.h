// The hooks for calls that change the process rather than allocate.
#pragma once

#include "runtime/hooks/next.h"
#include "runtime/record/recorder.h"
#include "runtime/start/startup.h"

namespace memtrace::runtime::hooks {

inline int dlclose(void* handle) {
  resolve_next();
  record_module_unload();  // before as well, as another thread may load into the gap at once
  const int result = next.dlclose(handle);
  record_module_unload();
  return result;
}

[[noreturn]] inline void exit_at_once(int status) {
  resolve_next();
  note_exit(status);
  next._exit(status);
  __builtin_unreachable();
}

}  // namespace memtrace::runtime::hooks
