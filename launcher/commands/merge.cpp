#include "aggregator/model/merge.h"

#include <fmt/core.h>
#include <unistd.h>

#include "aggregator/ingest/ingest.h"
#include "aggregator/rescue/rescued.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/publisher.h"
#include "launcher/commands/commands.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

std::vector<fs::path> files_in(const std::vector<std::string>& parts) {
  std::vector<fs::path> files;
  for (const fs::path part : parts) {
    const std::size_t before = files.size();
    if (!fs::is_directory(part)) files.push_back(part);
    for (const std::string& name : os::names_in(part)) {
      if (name.ends_with(job::kSpoolSuffix)) files.push_back(part / name);
    }
    if (files.size() == before) {
      throw UserError(fmt::format("{} holds no {} files", text::printable(part.string()), job::kSpoolSuffix),
                      "name the spool folder that the job printed");
    }
  }
  return files;
}

Job read_part(const fs::path& file) {
  if (file.extension() != job::kSpoolSuffix) return aggregator::read_job(file);
  Job job;
  if (aggregator::Ingest(job).apply(job::read_spool(file)).verdict != aggregator::Ingest::Verdict::applied) {
    throw UserError(text::printable(file.string()) + " is damaged", "copy it again from its node, or leave it out");
  }
  return job;
}

using Replaces = aggregator::Publisher::Replaces;

aggregator::Publisher publisher_of(const fs::path& file, Replaces replaces) {
  return {file, file.parent_path() / fmt::format(".memtrace.merge-{}.draft", getpid()), replaces};
}

// The job's own file is completed in place, wherever a taken name has put it: `job` takes in what that holds.
std::optional<aggregator::Publisher> take_in_own_file(const fs::path& output, Job& job) {
  std::error_code ignored;
  for (int number = 0; number == 0 || fs::exists(aggregator::numbered_name(output, number), ignored); ++number) {
    // Made first, so that it replaces only the version that is read.
    aggregator::Publisher publisher = publisher_of(aggregator::numbered_name(output, number), Replaces::present_file);
    try {
      Job own = aggregator::read_job(publisher.path());
      if (!are_of_one_run(own, job)) continue;
      merge_into(own, std::move(job));
      job = std::move(own);
      return publisher;
    } catch (const UserError&) {
      continue;  // not ours to complete
    }
  }
  return std::nullopt;
}

}  // namespace

int merge_command(const MergeArguments& arguments) {
  Job job;
  for (const fs::path& file : files_in(arguments.parts)) {
    Job part = read_part(file);
    if (!job.facts.key.empty() && !are_of_one_run(job, part)) {
      throw UserError(text::printable(file.string()) + " is from another job than the parts before it",
                      "merge the parts of one job at a time");
    }
    merge_into(job, std::move(part));
  }
  const fs::path output = fs::absolute(arguments.output);
  aggregator::Publisher publisher =
      take_in_own_file(output, job)
          .value_or(publisher_of(output, arguments.force ? Replaces::present_file : Replaces::nothing));
  aggregator::Rescued rescued(output, job.facts.key);
  rescued.add_to(job);
  job.finished = true;
  for (auto& [number, rank] : job.ranks) {
    if (rank.facts.end.kind == EndKind::running) rank.facts.end = {EndKind::lost, std::nullopt};
  }
  Words search_dirs;
  for (const std::string& folder : arguments.search_dirs) search_dirs.push_back(fs::absolute(folder));
  aggregator::name_leftovers(job, search_dirs);

  publisher.commit(job);
  rescued.remove();
  if (!publisher.notice().empty()) os::log_warning(publisher.notice());
  ReadArguments summary;
  summary.files = {publisher.path()};
  return report_command(summary, true);
}

}  // namespace memtrace::cli
