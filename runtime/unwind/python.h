// Reads the calling thread's frames out of CPython, with no link to it and no need of its lock:
// only a thread itself changes its own frames.
#pragma once

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime::unwind {

class Python {
 public:
  using Buffer = std::array<ScriptFrame, 128>;

  // Looks for an interpreter in the process. False if there is one whose frames cannot be read.
  bool load();

  // Adds the thread's Python frames to the stack, if it has any.
  void capture(std::span<ScriptFrame> buffer, RawStack& stack) const {
    if (layout_ != nullptr) walk(buffer, stack);
  }

  // Whether a native frame is the interpreter running one group of Python frames.
  [[nodiscard]] bool evaluates_at(std::uintptr_t address) const { return address - evaluator_ < evaluator_bytes_; }

  // Its address is 0 for a frame that has no line.
  static Call call_of(const ScriptFrame& frame);

  struct Layout;

 private:
  void walk(std::span<ScriptFrame> buffer, RawStack& stack) const;

  const Layout* layout_ = nullptr;
  std::uintptr_t evaluator_ = 0;
  std::size_t evaluator_bytes_ = 0;
};

}  // namespace memtrace::runtime::unwind
