// When recording begins in a process, and what it leaves behind at the end.
#pragma once

#include "runtime/layout/rank_folder.h"

namespace memtrace::runtime {

enum class StartState : std::uint8_t {
  not_begun,
  undecided,  // nothing marks it as a rank, but it may yet call MPI_Init
  aside,      // another copy of the runtime comes first and passes every call on to this one, or libc is not glibc
  dormant,    // until an attach wakes it
  joined,     // it was given its folder
  asked,      // it has asked for an agent, and its children are to have the answer
};
[[gnu::visibility("hidden")]] extern StartState start_state;

inline bool has_started() { return start_state != StartState::not_begun; }

// Libraries allocate in constructors that run before ours, so the first allocation starts the runtime, if it safely
// can.
void start_from_allocation(const void* caller);

// From the runtime's constructor.
void start_at_load();

// A preloaded process that no launcher marked as a rank turns out to be one.
void start_at_mpi_init();

// The runtime has been injected into a running process.
void start_injected();

// For an attach, or a runtime that is woken.
void start_in_folder(const char* path);

// Whether an MPI launcher started this process, or one of its ancestors.
bool is_a_rank();
bool is_first_copy();

// Only while there is a ledger.
const char* rank_folder();
const layout::RecordingSettings& rank_settings();

// Safe in a signal handler, and in the child of a vfork.
void note_exit(int status);

}  // namespace memtrace::runtime
