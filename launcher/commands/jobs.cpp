#include <fmt/core.h>

#include <algorithm>

#include "launcher/commands/many_files.h"
#include "launcher/commands/reading.h"
#include "launcher/export/jobs_exports.h"
#include "launcher/html/page.h"
#include "launcher/views/jobs_view.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

int jobs_command(const JobsArguments& arguments) {
  const auto is_missing = [](const std::string& path) {
    std::error_code ignored;
    return fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
  };
  if (std::ranges::all_of(arguments.files, is_missing))
    throw UserError(fmt::format("{} does not exist", text::printable(arguments.files.front())),
                    "name job files, or folders of them");

  std::optional<analysis::ManyJobs> many;
  NamedWriters outputs;
  const auto add_output = [&](const char* flag, const std::optional<std::string>& name, Writer writer) {
    if (name) require_place_for(outputs.emplace_back(output_named(flag, *name), std::move(writer)).first);
  };
  add_output("--csv", arguments.csv, [&](Sink& sink) { write_jobs_csv(*many, sink); });
  add_output("--html", arguments.html, [&](Sink& sink) { write_jobs_page(*many, sink); });
  add_output("--prometheus", arguments.prometheus, [&](Sink& sink) { write_prometheus(*many, arguments.all, sink); });

  many.emplace(digest_files(arguments.files, options_from(arguments)), arguments.ignored_tags);
  if (many->jobs.empty() && many->unreadable.empty()) os::log_warning("there is no .h5 file in or under those folders");
  for (const auto& [name, writer] : outputs) write_file(name, writer);
  if (arguments.json || outputs.empty()) print(arguments.json ? jobs_json(*many) : jobs_text(*many, arguments.all));
  return 0;
}

}  // namespace memtrace::cli
