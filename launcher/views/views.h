// Each command's result, as text for a terminal and as JSON.
#pragma once

#include "aggregator/analysis/compare/predict.h"
#include "aggregator/analysis/peak/peak.h"
#include "aggregator/analysis/sites/hang.h"
#include "launcher/views/report.h"

namespace memtrace::cli {

std::string report_text(const Report& report);
std::string report_json(const Report& report);

// The few lines that end a job.
std::string summary_text(const Report& report, const std::string& path, Bytes file_size);

struct LeakLists {
  bool unfreed = false;
  bool churn = false;
};
std::string leaks_text(const Report& report, const LeakLists& lists);
std::string leaks_json(const Report& report, const LeakLists& lists);

std::string evidence_phrase(const analysis::Grounds& grounds);
// On one of its ranks.
std::string rate_phrase(const Report& report, const analysis::Leak& leak);
// All that `leaks` says of the one with that index.
std::string leak_entry(const Report& report, std::size_t index);
// What is no leak, or not yet.
std::string doubt_lines(const Report& report);

std::string peak_text(const Report& report, const analysis::PeakStory& story);
std::string peak_json(const Report& report, const analysis::PeakStory& story, bool with_tree = false);
std::string routines_text(const Report& report);
// What the job needs, and what to ask for. Empty if that is unknown.
std::string need_lines(const Report& report, const analysis::PeakStory& story);
// Of one rank at its peak: those that it needs, then those that the kernel can reclaim.
std::array<std::vector<analysis::OwnerShare>, 2> largest_owners(const Report& report, int rank);

// `file` is as the user named it.
std::string oom_text(const Report& report, const std::string& file);
std::string oom_json(const Report& report, const std::string& file);
// What `oom` says beyond `oom_verdict_lines`, `failure_line` and the warnings.
std::string oom_explanation(const Report& report, const std::string& file);

// The nodes that may hold the ledgers of ranks whose agents were killed.
std::vector<std::string> hosts_to_recover(const Job& job, Collection collection);
// What to type there. Empty if there are none.
std::string recovery_lines(const std::vector<std::string>& hosts, const std::string& file);

struct Comparison {
  const Report& before;
  const Report& after;
  std::string title;
  bool of_moments;  // so that there is no peak apart from what is live
  analysis::Diff diff;
  std::vector<FileGap> gaps;                     // that could hide a regression
  std::optional<analysis::RankTrends> trends{};  // if the runs have different numbers of ranks
};
std::string diff_text(const Comparison& comparison);
std::string diff_json(const Comparison& comparison);

// With how many ranks a node can hold of a job that has `at_ranks`.
std::string trends_text(const analysis::RankTrends& trends, double at_ranks, bool all);

std::string prediction_text(const analysis::Prediction& prediction, const analysis::PredictionRequest& request,
                            const std::vector<FileGap>& gaps);
std::string prediction_json(const analysis::Prediction& prediction, const analysis::PredictionRequest& request,
                            const std::vector<FileGap>& gaps);

std::string stacks_text(const std::vector<analysis::ThreadGroup>& groups, bool all);
// With the device calls of the report, if there is one.
std::string stacks_json(const std::vector<analysis::ThreadGroup>& groups, const Report* report = nullptr);

// What leads the summary and the report. Each is empty if there is nothing to say.
std::string worst_leak_lines(const Report& report);
std::string young_rise_lines(const Report& report);
std::string no_leak_lines(const Report& report);
std::string oom_verdict_lines(const Report& report);
std::string imbalance_lines(const Report& report);
// Bad copies, then the calls that have not returned: the first `calls` of each, with `frames` of each call path.
std::string device_fault_lines(const Report& report, std::size_t calls, std::size_t frames);

// Sections of the report. Each is empty if nothing of its kind was recorded.
std::string devices_text(const Report& report);
std::string copies_text(const Report& report);
std::string telemetry_text(const Report& report);

// "up to 9.0 MiB/s, mean 2.1 MiB/s, 64.0 MiB in all"
std::string reading_phrase(const analysis::Reading& reading);

}  // namespace memtrace::cli
