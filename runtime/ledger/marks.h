// Named moments, each with what every stack held then.
#pragma once

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime {

class Marks {
 public:
  // Takes time for each stack, so the marks that are kept are few.
  void add(LedgerFile& file, const CallTable& calls, const char* name);
  void close();

 private:
  [[nodiscard]] bool has_room_for(const layout::Mark& mark, std::uint32_t stacks) const;

  SectionWriter<layout::Mark> marks_;
  SectionWriter<layout::MarkedLevel> levels_;
};

}  // namespace memtrace::runtime
