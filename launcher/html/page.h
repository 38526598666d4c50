// The HTML pages: each was put together at build time from share/report, and is given its data.
#pragma once

#include "aggregator/analysis/compare/many_jobs.h"
#include "launcher/output/sink.h"
#include "launcher/views/report.h"

namespace memtrace::cli {

// `file` is as the user named it.
void write_page(const Report& report, const std::string& file, Sink& sink);
void write_jobs_page(const analysis::ManyJobs& many, Sink& sink);

}  // namespace memtrace::cli
