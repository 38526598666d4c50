#include <fmt/core.h>

#include <algorithm>

#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/user_error.h"
#include "aggregator/store/job_file.h"
#include "launcher/commands/reading.h"

namespace memtrace {
namespace {

bool has_sites(const Report& report) {
  return std::ranges::any_of(report.job.ranks, [](const auto& rank) { return rank.second.main().facts.has_ledger; });
}

int show(const Comparison& comparison, const DiffArguments& arguments) {
  print(arguments.json ? diff_json(comparison) : diff_text(comparison));
  if (!arguments.check) return 0;
  if (comparison.diff.regression) return kExitFound;
  const auto can_be_judged = [](const Report& report) {
    return has_sites(report) && report.overview.missing_ranks.empty();
  };
  return can_be_judged(comparison.before) && can_be_judged(comparison.after) ? 0 : kExitNotJudged;
}

std::vector<int> ranks_with_data(const Job& job, std::string_view list) {
  std::vector<int> ranks = parse_rank_list(list);
  require_ranks_below(job.facts.size, ranks);
  for (const int rank : ranks) {
    if (!job.ranks.contains(rank))
      throw UserError(fmt::format("--ranks: the file has no data of rank {}", rank),
                      "`memtrace report` lists those that it has");
  }
  return ranks;
}

}  // namespace

int diff_command(const DiffArguments& arguments) {
  const Bytes threshold = size_option("--threshold", arguments.threshold).value_or(LeakCriteria::kDefaultThreshold);
  const std::size_t colon = arguments.ranks.size() == 1 ? arguments.ranks[0].find(':') : std::string::npos;
  const int ways =
      (arguments.files.size() == 2 ? 1 : 0) + (colon != std::string::npos ? 1 : 0) + (arguments.marks.empty() ? 0 : 1);
  if (ways != 1)
    throw UserError("say what to compare", "give two files, or one file with --ranks A:B or with --marks A:B");
  ReadArguments reading = static_cast<const ReadArguments&>(arguments);
  if (colon != std::string::npos) reading.ranks.clear();
  const ReportOptions options = options_from(reading);
  const Report first(read_job(arguments.files[0]), options);

  if (!arguments.marks.empty()) {
    const auto [before, after] = sides_at_marks(first.job, first.sites, arguments.marks);
    return show(
        {first, first, "between the marks " + printable(arguments.marks), true, compare(before, after, threshold)},
        arguments);
  }
  if (colon != std::string::npos) {
    const std::vector<int> a = ranks_with_data(first.job, arguments.ranks[0].substr(0, colon));
    const std::vector<int> b = ranks_with_data(first.job, arguments.ranks[0].substr(colon + 1));
    const Diff diff = compare(side_of_ranks(first.job, first.sites, a, true),
                              side_of_ranks(first.job, first.sites, b, true), threshold);
    return show({first, first, fmt::format("from {} to {}", ranks_phrase(a), ranks_phrase(b)), false, diff}, arguments);
  }
  const Report second(read_job(arguments.files[1]), options);
  const Diff diff = compare(side_of_ranks(first.job, first.sites, {}, false),
                            side_of_ranks(second.job, second.sites, {}, false), threshold);
  return show({first, second,
               fmt::format("from {} to {}", printable(arguments.files[0]), printable(arguments.files[1])), false, diff},
              arguments);
}

}  // namespace memtrace
