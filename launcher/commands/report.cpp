// The commands that show one job file.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "aggregator/store/job_file.h"
#include "launcher/commands/reading.h"
#include "launcher/commands/typed_files.h"
#include "launcher/html/page.h"
#include "launcher/output/terminal.h"
#include "share/lib/job/slurm.h"
#include "share/lib/os/files.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

fs::path as_user_would_type(const fs::path& file) {
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  if (here == "/") return file;
  const fs::path relative = file.lexically_normal().lexically_relative(here);
  return relative.empty() || relative.string().starts_with("..") || relative.string().starts_with('-') ? file
                                                                                                       : relative;
}

std::string summary_of(const Report& report, const std::string& file) {
  // A preloaded job's summary is read later, in a log.
  return summary_text(report, report.job.facts.mode == Mode::preload ? fs::path(file) : as_user_would_type(file),
                      static_cast<Bytes>(fs::file_size(file)));
}

// A job's summary is worth more than its rules.
ReportOptions summary_options(const Words& rules_files) try {
  ReadArguments arguments;
  arguments.rules_files = rules_files;
  return options_from(arguments);
} catch (const UserError& error) {
  os::log_warning(os::explain(error));
  return {};
}

void ask_slurm_of_end(Report& report) {
  constexpr std::array kLiveStates{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "COMPLETING"};
  if (report.job.ranks.empty() || report.job.ranks.begin()->second.tables.slurm.empty()) return;
  const auto [state, of_step] = job::state_in_slurm(report.job.ranks.begin()->second.tables.slurm[0],
                                                    job::slurm_id_of({.key = "", .id = report.job.facts.id}).step);
  if (state.empty()) return;
  // That a job runs says nothing of its step, which may have died long ago.
  Collection collection = report.oom.aftermath.collection;
  if (collection == Collection::unknown && std::ranges::count(kLiveStates, state) == 0) collection = Collection::dead;
  if (state == "SUSPENDED" || (collection == Collection::unknown && state == "RUNNING" && of_step))
    collection = Collection::running;
  report.oom = analysis::explain_oom(report.job, report.overview, report.sites, {collection, state, of_step});
}

}  // namespace

void summarize(const std::string& file, const Words& rules_files) try {
  print_summary(summary_of(Report(aggregator::read_job(file), summary_options(rules_files)), file));
} catch (const std::exception& error) {
  os::log_warning(os::explain(error));
}

int report_command(const ReadArguments& arguments, bool summary, const std::optional<std::string>& html) {
  const std::string page = html ? output_named("--html", *html) : "";
  const ReportOptions options = options_from(arguments);
  const auto loaded = load_report(arguments.files.at(0), options);
  if (html && !loaded->oom.is_certain) ask_slurm_of_end(*loaded);
  const Report& report = *loaded;
  if (html) write_file(page, [&](Sink& sink) { write_page(report, arguments.files[0], sink); });
  if (summary) {
    print(summary_of(report, arguments.files[0]));
  } else if (arguments.json || !html) {
    print(arguments.json ? report_json(report) : report_text(report));
  }
  return 0;
}

int leaks_command(const LeaksArguments& arguments) {
  ReportOptions options = options_from(arguments);
  options.criteria.threshold = size_option("--threshold", arguments.threshold);
  for (const std::string& file : arguments.suppressions)
    options.criteria.suppressions.add_file(file, read_typed_file(file));
  const auto loaded = load_report(arguments.files.at(0), options);
  const Report& report = *loaded;
  const LeakLists lists{arguments.unfreed, arguments.churn};
  print(arguments.json ? leaks_json(report, lists) : leaks_text(report, lists));
  for (const std::string& suppression : report.leaks.unmatched_suppressions)
    os::log_warning(suppression +
                    " matches nothing in this job. `leaks --all` shows the names and lines that it can match");
  if (!arguments.check) return 0;
  if (report.leaks.verdict == analysis::Leaks::Verdict::leak) return kExitFound;
  return report.leaks.verdict == analysis::Leaks::Verdict::none ? 0 : kExitNotJudged;
}

int peak_command(const ReadArguments& arguments, bool tree) {
  const ReportOptions options = options_from(arguments);
  const auto loaded = load_report(arguments.files.at(0), options);
  const Report& report = *loaded;
  const analysis::PeakStory story = analysis::explain_peak(report.job, report.overview, report.sites);
  print(arguments.json ? peak_json(report, story, tree) : tree ? routines_text(report) : peak_text(report, story));
  return 0;
}

int oom_command(const ReadArguments& arguments) {
  const std::string& file = arguments.files.at(0);
  const auto report = load_report(file, options_from(arguments), aggregator::Care::watch);
  if (!report->oom.is_certain) ask_slurm_of_end(*report);
  print(arguments.json ? oom_json(*report, file) : oom_text(*report, file));
  return 0;
}

}  // namespace memtrace::cli
