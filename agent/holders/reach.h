// Decides which blocks are held, and by which. It errs towards doubt: a block is left without any `reach` only if
// nothing that could be in use has a word that could lead to it.
#pragma once

#include "agent/holders/python_heap.h"

namespace memtrace::agent::holders {

// Leaves each block's `reach` as none, doubtful or held, and a held one's `holder` on a short way to a root.
// A Python module is a root too.
void find_reach(Snapshot& snapshot, const std::optional<Python>& python);

// The pointer by which a held block's holder holds it.
Pointer holding_pointer(const Snapshot& snapshot, const std::optional<Python>& python, NodeId held);

}  // namespace memtrace::agent::holders
