// The collector of VTune's ITT calls: their pauses, and their tasks as regions.
#pragma once

namespace memtrace::runtime::frameworks {

// Fills the table of one copy of ITT's static part, given its `__itt_global`.
void serve_itt(void* global);

}  // namespace memtrace::runtime::frameworks
