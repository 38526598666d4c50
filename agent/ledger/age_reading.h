// Keeps a process's tables of lifetimes and survivors, for the few stacks whose ages could tell of a leak.
#pragma once

#include "agent/history/census.h"
#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {

class AgeReading {
 public:
  // After the ledger's stacks have been read. Throws as that does.
  void read(const LedgerReader& ledger, ProcessRecord& record, double now_s, bool is_hurried);

 private:
  std::vector<Census> highest_;  // of each record lately, as a teardown leaves no survivors to count
  double next_s_ = 0;
};

}  // namespace memtrace::agent
