// Turns a ledger's regions, its frameworks' caches and the calls that made its peaks into its process's tables.
#pragma once

#include "agent/history/region_bands.h"
#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {

class RegionReading {
 public:
  // After any reading of the ledger's header. Throws as LedgerReader::read does.
  void read(const LedgerReader& ledger, ProcessRecord& record, double now_s, bool settled);

 private:
  void read_regions(const LedgerReader& ledger, ProcessRecord& record, double now_s);

  RegionBands bands_;
  double next_s_ = 0;
};

}  // namespace memtrace::agent
