// Many jobs, for a spreadsheet and for Prometheus.
#pragma once

#include "aggregator/analysis/compare/many_jobs.h"
#include "launcher/output/sink.h"

namespace memtrace::cli {

// One row for each file.
void write_jobs_csv(const analysis::ManyJobs& many, Sink& sink);

// For the textfile collector of its node exporter. No series is of one job, so that there are few.
void write_prometheus(const analysis::ManyJobs& many, bool every_leak, Sink& sink);

}  // namespace memtrace::cli
