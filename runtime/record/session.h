// Begins, pauses and ends recording in this process. It can begin again after it has ended.
#pragma once

#include "runtime/layout/rank_folder.h"
#include "runtime/ledger/ledger.h"
#include "runtime/record/thread_state.h"
#include "runtime/unwind/stacks.h"

namespace memtrace::runtime {

[[gnu::visibility("hidden")]] extern Filters filters;

// Loads what reading a stack needs. Call it outside the loader, and again if Python may have been loaded since.
void prepare_stacks();

// Until this is called, nothing is recorded. It needs a few KiB of stack. `folder` must stay valid.
void begin_recording(const char* folder, const layout::RecordingSettings& settings);
void end_recording();

// Those of the present recording, or the last.
const layout::RecordingSettings& recording_settings();
// It may be called inside an allocation.
void when_recording_begins(void (*call)());

// Blocks that were recorded before a pause are still followed to their free.
void set_paused(bool paused);

// Called by a thread that allocates while the process has no ledger, about once a millisecond at most.
void when_dormant(void (*call)(const void* caller));

// Has a forked child make a ledger of its own at its first allocation. Call once, outside any allocation.
void follow_forks();
// False in a child that has made no ledger.
bool is_recording_process();

// Null if this process has no ledger.
layout::Header* ledger_header();
void count_loss(layout::Loss loss);

// For a thread that has found nothing to record into: decides when it looks again.
void rest(const void* caller);

}  // namespace memtrace::runtime
