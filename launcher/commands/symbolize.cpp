#include <fmt/core.h>
#include <unistd.h>

#include "aggregator/ingest/names.h"
#include "aggregator/rescue/liveness.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/publisher.h"
#include "launcher/commands/reading.h"
#include "launcher/views/phrases.h"
#include "share/lib/container/image.h"
#include "share/lib/job/naming.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

auto quality(const std::vector<Symbol>& symbols) { return symbols.empty() ? 0 : symbols.front().line > 0 ? 2 : 1; }

}  // namespace

std::size_t mend_names(const std::string& file, const Words& search_dirs) {
  // Before the file is read, so that a job that takes its name meanwhile keeps it.
  std::error_code ignored;
  const fs::path path = fs::canonical(file, ignored);
  aggregator::Publisher publisher(path, path.parent_path() / fmt::format(".memtrace.symbolize-{}.draft", getpid()),
                                  aggregator::Publisher::Replaces::present_file);
  Job job = aggregator::read_job(file);
  if (!job.finished && aggregator::rendezvous_of(path, job)) {
    throw UserError(text::printable(file) + " is still being written",
                    "wait for its collection to end, or work on a copy in another folder");
  }
  wire::NameRequest request = aggregator::request_names(job, aggregator::poorly_named_locations(job));
  request.set_may_download(true);
  for (const std::string& folder : search_dirs) {
    if (std::error_code error; !fs::is_directory(folder, error) && !container::is_image(folder)) {
      throw UserError(fmt::format("--search-dir: '{}' is not a folder", text::printable(folder)),
                      "name the folder that holds the debug files, or the job's container image");
    }
    request.add_search_dirs(fs::absolute(folder));
  }
  const auto before = job.symbols;

  aggregator::apply_names(job::Naming(request).result(), job);
  std::size_t gained = 0;
  for (auto& [location, symbols] : job.symbols) {
    const auto old = before.find(location);
    const int old_quality = old == before.end() ? 0 : quality(old->second);
    if (quality(symbols) < old_quality) symbols = old->second;
    gained += quality(symbols) > old_quality ? 1 : 0;
  }
  if (gained == 0) return 0;
  publisher.commit(job);
  if (!publisher.notice().empty()) os::log_warning(publisher.notice());
  return gained;
}

int symbolize_command(const std::string& file, const Words& search_dirs) {
  const std::size_t gained = mend_names(file, search_dirs);
  const Report report(aggregator::read_job(file), {});
  print(fmt::format("{} gained a name or a line{}.\n{}", text::counted(static_cast<std::int64_t>(gained), "frame"),
                    gained == 0 ? ": only a file of the very same build is used" : "",
                    warning_lines(analysis::naming_warnings(report.job, report.sites.all()))));
  return 0;
}

}  // namespace memtrace::cli
