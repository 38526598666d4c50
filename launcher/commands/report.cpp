#include "launcher/views/report.h"

#include <fmt/format.h>
#include <unistd.h>

#include "agent/os/descriptor.h"
#include "agent/os/files.h"
#include "agent/text/rank_list.h"
#include "aggregator/store/job_file.h"
#include "launcher/commands/commands.h"

namespace memtrace {
namespace {

fs::path as_user_would_type(const fs::path& file) {
  std::error_code ignored;
  const fs::path relative = file.lexically_normal().lexically_relative(fs::current_path(ignored));
  return relative.empty() || relative.string().starts_with("..") || relative.string().starts_with('-') ? file
                                                                                                       : relative;
}

}  // namespace

std::string make_report_text(const ReportArguments& arguments) {
  std::vector<int> ranks;
  if (!arguments.ranks.empty()) ranks = parse_rank_list(fmt::format("{}", fmt::join(arguments.ranks, ",")));
  Job job = read_job(arguments.file);
  const Report report = make_report(job, ranks, {arguments.skip_frames, arguments.user_modules}, arguments.all);
  if (arguments.summary) {
    return render_summary(report, as_user_would_type(arguments.file),
                          static_cast<Bytes>(fs::file_size(arguments.file)));
  }
  return arguments.json ? render_json(report) : render_text(report);
}

int report_command(const ReportArguments& arguments) {
  const std::string text = make_report_text(arguments);
  checked(Descriptor(dup(STDOUT_FILENO)).write_all(text) ? 0 : -1, "cannot write the report");
  return 0;
}

}  // namespace memtrace
