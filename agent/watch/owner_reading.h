// Reads whom the pages of all of a rank's processes belong to. It is slow: see ProcessProbe::page_totals.
#pragma once

#include "agent/account/peak_account.h"
#include "agent/account/ram_files.h"
#include "agent/account/static_data.h"
#include "agent/watch/process_watch.h"

namespace memtrace::agent {

class OwnerReader {
 public:
  struct Result {
    RankReading reading;
    std::map<ProcessId, proc::PageTotals> totals;
    std::map<ProcessId, Bytes> own;
  };
  // A parent comes before its children. A process that ends meanwhile is left out.
  Result read(const std::vector<ProcessWatch*>& processes, RamFiles& ram_files, double now_s);

 private:
  StaticDataCache static_data_;
};

}  // namespace memtrace::agent
