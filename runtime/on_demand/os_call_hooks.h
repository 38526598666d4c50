// The hooks of `--host-sys osrt`, which are bound only when it is asked for.
#pragma once

namespace memtrace::runtime {

void bind_os_calls();
void unbind_os_calls();

}  // namespace memtrace::runtime
