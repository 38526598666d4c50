// What the page draws. share/report/types.d.ts describes each field.
// Every part has a budget that the ranks share, and `coarseness` divides those.
#pragma once

#include "aggregator/analysis/compare/many_jobs.h"
#include "aggregator/analysis/overview/resample.h"
#include "launcher/views/json.h"

namespace memtrace::cli::page {

using json::Json;

Json data_of(const Report& report, const std::string& file, std::size_t coarseness);
Json data_of(const analysis::ManyJobs& many, std::size_t coarseness);

// Adds what the text views say, in their words: the verdict, the leaks, the gaps, and the sections that have no chart.
void add_findings(Json& data, const Report& report, const std::string& file);

// Adds the call tree to the data, and to each of its ranks. Those that are `notable` have the first claim on detail.
void add_stacks(Json& data, const Report& report, const std::vector<int>& notable, std::size_t coarseness);

Json panels_of(const Report& report, const std::vector<int>& notable, std::size_t coarseness);
Json regions_of(const Report& report, const std::vector<int>& notable);

// The largest value, then each in thousandths of that; -1 where there is none.
Json curve(const std::vector<std::optional<Bytes>>& values);

// Between start-up and teardown.
std::pair<double, double> judged_time(const Report& report);

// Short enough to show.
std::string shown(std::string_view name);

}  // namespace memtrace::cli::page
