// Whose memory filled a device that refused an allocation.
#pragma once

#include "aggregator/analysis/peak/oom.h"

namespace memtrace::analysis {

// Completes an inquest whose fatal failure was on a device.
void explain_device_refusal(const Job& job, const Overview& overview, const Sites& sites, Oom& oom);

}  // namespace memtrace::analysis
