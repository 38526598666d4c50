// Runs a function's call frame instructions, which are those of section 6.4 of DWARF 5.
#pragma once

#include "runtime/unwind/frame_rule.h"
#include "runtime/unwind/table_reader.h"

namespace memtrace::runtime::unwind {

struct FrameProgram {
  PageLoan::Range prologue{};  // the instructions that it shares with other functions
  PageLoan::Range body{};
  std::uintptr_t function = 0;
  std::uint64_t code_unit = 0;
  std::int64_t data_unit = 0;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool is_signal_frame = false;
};

// The rule that holds at `address`.
FrameRule run_to(std::uintptr_t address, const FrameProgram& program, TableReader& reader);

}  // namespace memtrace::runtime::unwind
