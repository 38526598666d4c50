#include "runtime/ledger/marks.h"

#include <cstring>

namespace memtrace::runtime {

bool Marks::has_room_for(const layout::Mark& mark, std::uint32_t stacks) const {
  const std::size_t most_levels =
      std::min<std::size_t>(layout::kMaxMarkedLevels, allowance::for_one_table() / sizeof(layout::MarkedLevel));
  if (marks_.size() == layout::kMaxMarks || levels_.size() + stacks > most_levels) return false;
  std::uint32_t namesakes = 0;
  for (std::uint32_t i = 0; i < marks_.size(); ++i) namesakes += marks_[i].name == mark.name ? 1 : 0;
  return namesakes < layout::kMaxMarksOfOneName;
}

void Marks::add(LedgerFile& file, const CallTable& calls, const char* name) {
  layout::Mark mark{.at_ns = kernel::clock_ns(), .levels_end = 0, .name = {}};
  std::memcpy(mark.name.data(), name, strnlen(name, mark.name.size() - 1));
  bool whole = has_room_for(mark, calls.size());
  for (std::uint32_t index = 0; whole && index < calls.size(); ++index) {
    layout::Stack& stack = calls[StackId(index)];
    if (stack.live.bytes == stack.marked) continue;
    whole = levels_.append(file, {index, static_cast<float>(stack.live_blocks), stack.live}) >= 0;
    if (whole) stack.marked = stack.live.bytes;
  }
  mark.levels_end = levels_.size();
  if (!whole || marks_.append(file, mark) < 0) file.header().count(layout::Loss::mark);
  ++file.header().changes;
}

void Marks::close() {
  marks_.close();
  levels_.close();
}

}  // namespace memtrace::runtime
