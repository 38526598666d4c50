// Binds the hooks that most processes never need: a device driver's or a framework's once it is loaded, and the OS
// calls'.
#pragma once

namespace memtrace::runtime {

// From a preloaded runtime's constructor. If it is not recording yet, they are bound when it begins to.
void prepare_on_demand_hooks();

// For an attach and a detach, at a safe point.
void bind_on_demand_hooks();
void unbind_on_demand_hooks();

}  // namespace memtrace::runtime
