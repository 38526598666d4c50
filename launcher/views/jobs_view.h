// `memtrace jobs`, as text and as JSON.
#pragma once

#include "aggregator/analysis/compare/many_jobs.h"
#include "launcher/views/report.h"
#include "launcher/views/text_table.h"

namespace memtrace::cli {

// All but its `file` and, outside Slurm, its `user`.
analysis::JobDigest digest_of(const Report& report);

// "exchange_halo halo.c:41", "static grid"
std::string origin_words(const analysis::Origin& origin);
// "+64.0 MiB make_field halo.c:16": the site that moved it most.
std::string move_phrase(const analysis::PeakMove& move);
// "n=100, solver=cg"
std::string tags_phrase(const std::map<std::string, std::string>& tags);

// The text and the page show the same tables.
struct JobsTable {
  const char* id;
  std::string title;
  TextTable table;  // its first row is its headings
  std::size_t left_out = 0;
  std::string note{};
};
// Those that have anything to say, each with its first `limit` rows.
std::vector<JobsTable> jobs_tables(const analysis::ManyJobs& many, std::size_t limit);
std::string jobs_headline(const analysis::ManyJobs& many);

std::string jobs_text(const analysis::ManyJobs& many, bool all);
std::string jobs_json(const analysis::ManyJobs& many);

}  // namespace memtrace::cli
