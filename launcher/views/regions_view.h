// Regions, and the way up to a peak, as text and as JSON. Each text is empty if there is nothing to say.
#pragma once

#include "aggregator/analysis/peak/way_up.h"
#include "launcher/views/json.h"

namespace memtrace::cli {

// "solve / fft"
std::string region_phrase(const analysis::RegionPath& path);

// The report's table.
std::string regions_text(const Report& report);
// `regions` and `unmatched_pops`.
json::Json regions_json(const Report& report);

// "It peaked in region solve / fft", for that rank.
std::string peak_region_line(const Report& report, int rank);
std::string way_up_text(const Report& report, int rank);
// `region`, `way_up` and `device_way_up`. The rank is -1 if there is none.
json::Json way_up_json(const Report& report, int rank);

}  // namespace memtrace::cli
