// Turns the times of a ledger's OS calls into its process's tables.
#pragma once

#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {

class OsCallReading {
 public:
  // Throws as LedgerReader::read does.
  void read(const LedgerReader& ledger, ProcessTables& tables, double now_s, bool settled);

 private:
  std::uint64_t slow_calls_read_ = 0;
  double next_s_ = 0;
};

}  // namespace memtrace::agent
