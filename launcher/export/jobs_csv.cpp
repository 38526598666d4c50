#include <algorithm>

#include "launcher/export/csv_table.h"
#include "launcher/export/jobs_exports.h"
#include "launcher/views/jobs_view.h"
#include "launcher/views/phrases.h"

namespace memtrace::cli {

void write_jobs_csv(const analysis::ManyJobs& many, Sink& sink) {
  constexpr std::string_view kHeading =
      "file,verdict,remark,program,command,user,tags,id,array,task,started_unix_s,duration_s,ranks,nodes,peak_bytes,"
      "limit_bytes,requested_bytes,recommended_mem_bytes,recommended_mem_per_cpu_bytes,asked_gib_hours,used_gib_hours,"
      "wasted_gib_hours,leaks,leaked_bytes,site";
  CsvTable table(sink, kHeading);
  for (std::size_t index = 0; index < many.jobs.size(); ++index) {
    const analysis::JobDigest& job = many.jobs[index];
    const auto& charge = many.accounts.of_jobs[index];
    const auto hours = [&](double analysis::Charge::*figure) {
      return charge ? analysis::gib_hours(*charge.*figure) : CsvCell();
    };
    Bytes leaked = 0;
    for (const analysis::Amount& leak : job.leaks) leaked += leak.bytes;
    table.row({job.file,
               name_of(job.verdict),
               job.remark,
               job.program,
               command_phrase(job.command),
               job.user,
               tags_phrase(job.tags),
               job.id,
               job.array,
               job.task,
               job.started_unix_s,
               job.duration_s,
               job.size,
               job.nodes,
               job.peak,
               job.limit,
               job.requested,
               job.recommended_mem,
               job.recommended_mem_per_cpu,
               hours(&analysis::Charge::asked),
               hours(&analysis::Charge::used),
               hours(&analysis::Charge::wasted),
               job.leaks.size(),
               leaked,
               job.blamed() == nullptr ? "" : origin_words(*job.blamed())});
  }
  for (const analysis::JobDigest& file : many.unreadable) {
    std::vector<CsvCell> cells{file.file, "unreadable", file.error};
    cells.resize(std::ranges::count(kHeading, ',') + 1);
    table.row(cells);
  }
}

}  // namespace memtrace::cli
