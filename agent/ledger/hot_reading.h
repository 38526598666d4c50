// The blocks of a ledger's hot sites. The process counts them in its stacks only now and then, so they are added
// here, and they may make a peak that it has not noted. Each function throws as LedgerReader::read does.
#pragma once

#include <map>
#include <vector>

#include "agent/history/level_history.h"
#include "runtime/layout/ledger_layout.h"

namespace memtrace::agent {

class LedgerReader;

class HotReading {
 public:
  // Before the stacks are read.
  void begin(const LedgerReader& ledger);
  void correct(std::uint32_t slot, const layout::Stack& stack, Usage& figures) const;
  // After them. `ledger_is_unchanged` says that the process has changed no stack meanwhile.
  void raise_peak(const LedgerReader& ledger, bool ledger_is_unchanged, layout::Total& heap, std::vector<Usage>& usage);

 private:
  std::map<std::uint32_t, Usage> by_stack_;
  std::vector<std::uint64_t> held_;
  Bytes peak_ = 0;
  std::vector<Level> at_peak_;  // by row
};

}  // namespace memtrace::agent
