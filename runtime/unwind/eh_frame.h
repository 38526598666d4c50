// Finds an instruction's rule in its module's .eh_frame, whose format is that of the Linux Standard Base.
#pragma once

#include "runtime/unwind/frame_rule.h"
#include "runtime/unwind/table_reader.h"

namespace memtrace::runtime::unwind {

// kGuessedRule if no table covers the address.
FrameRule read_rule(const LoadedModule& module, std::uintptr_t address, PageCopies& copies, std::uint32_t era);

}  // namespace memtrace::runtime::unwind
