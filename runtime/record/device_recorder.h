// Records a device call before it goes on, since it may never return, and again once it has.
#pragma once

#include "runtime/record/device_effect.h"
#include "runtime/record/thread_state.h"

namespace memtrace::runtime {

struct CallSite {
  const char* name;
  void* function;  // the stack begins inside it, if it is known
  void* caller;
};

Ticket begin_device_call(const Backend& backend, const Effect& effect, const CallSite& site);
// The effect has been settled, if the status is 0.
void end_device_call(const Backend& backend, const Effect& effect, const CallSite& site, const Ticket& ticket,
                     int status);

// Of size 0 if there is none.
DeviceBlock recorded_block(BlockName name);

// For a driver that tells of these by a callback.
void record_device_release(BlockName block);
void record_context_end(Word owner);
// The calls that are in flight will end unseen.
void forget_device_calls();

// Has the node's devices of this driver watched.
void note_driver(layout::Driver driver);

// A driver reserves vast ranges and maps the memory that it hands out, so its mappings are not the program's.
void ignore_mappings_of(const LoadedModule& driver);
bool is_in_driver(const void* caller);

}  // namespace memtrace::runtime
