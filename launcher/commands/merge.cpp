#include "aggregator/model/merge.h"

#include <fmt/core.h>
#include <unistd.h>

#include "aggregator/ingest/ingest.h"
#include "aggregator/ingest/names.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/publisher.h"
#include "launcher/commands/commands.h"
#include "share/lib/job/naming.h"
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

// The job's own file is completed in place, wherever a taken name has put it.
std::optional<std::pair<fs::path, Job>> find_own_file(const fs::path& output, const std::string& key) {
  std::error_code ignored;
  for (int number = 0; fs::exists(aggregator::numbered_name(output, number), ignored); ++number) {
    try {
      Job job = aggregator::read_job(aggregator::numbered_name(output, number));
      if (job.facts.key == key) return std::pair(aggregator::numbered_name(output, number), std::move(job));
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
    if (!job.facts.key.empty() && part.facts.key != job.facts.key) {
      throw UserError(text::printable(file.string()) + " is from another job than the parts before it",
                      "merge the parts of one job at a time");
    }
    merge_into(job, std::move(part));
  }
  fs::path output = fs::absolute(arguments.output);
  auto own = find_own_file(output, job.facts.key);
  if (own) {
    output = own->first;
    merge_into(own->second, std::move(job));
    job = std::move(own->second);
  }
  job.finished = true;
  for (auto& [number, rank] : job.ranks) {
    if (!rank.end_delivered) rank.facts.end = {EndKind::lost, std::nullopt};
  }
  wire::NameRequest request = aggregator::request_names(job, aggregator::unnamed_locations(job));
  for (const std::string& folder : arguments.search_dirs) request.add_search_dirs(fs::absolute(folder));
  aggregator::apply_names(job::Naming(request).result(), job);

  aggregator::Publisher publisher(output, output.parent_path() / fmt::format(".memtrace.merge-{}.draft", getpid()),
                                  own || arguments.force);
  publisher.commit(job);
  if (!publisher.notice().empty()) os::log_warning(publisher.notice());
  ReadArguments summary;
  summary.files = {publisher.path()};
  return report_command(summary, true);
}

}  // namespace memtrace::cli
