// A job's device calls: its copies by site, those that were bad, and the calls that have not returned.
#pragma once

#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct CopySite {
  Site site;
  Copies sum;
};

struct CallPointer {
  const CallEnd* end;
  std::optional<Site> block;  // null for no known block

  [[nodiscard]] Bytes overrun() const {
    return block && !end->is_freed && end->extent > 0 ? std::max<Bytes>(0, end->offset + end->extent - *end->block_size)
                                                      : 0;
  }
};

// One call, as the first of its ranks made it. The others made it from the same line, with the same fault.
struct ReportedCall {
  std::vector<int> ranks;
  const CallEnd* call;
  Site site;
  std::vector<CallPointer> pointers;
  std::int64_t count = 0;  // of a bad copy, over those ranks
  double age_s = 0;        // of the oldest that has not returned, when the data ends
};

// It refers to the job.
struct DeviceCalls {
  std::vector<CopySite> copies;  // the most bytes first
  std::vector<ReportedCall> bad_copies;
  std::vector<ReportedCall> pending;  // the fewest ranks first
};

DeviceCalls device_calls_of(const Job& job, const Sites& sites);

// What each site of these ranks holds on a device, by `figure`, largest first.
std::vector<Share> sites_on_device(const Job& job, const Sites& sites, const std::vector<int>& ranks,
                                   std::string_view device, Bytes DeviceShare::*figure);

}  // namespace memtrace::analysis
