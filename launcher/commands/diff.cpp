#include <fmt/core.h>

#include <algorithm>

#include "aggregator/store/job_file.h"
#include "launcher/commands/reading.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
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
  std::vector<int> ranks = text::parse_rank_list(list);
  text::require_ranks_below(job.facts.size, ranks);
  for (const int rank : ranks) {
    if (!job.ranks.contains(rank))
      throw UserError(fmt::format("--ranks: the file has no data of rank {}", rank),
                      "`memtrace report` lists those that it has");
  }
  return ranks;
}

}  // namespace

int diff_command(const DiffArguments& arguments) {
  const Bytes threshold =
      size_option("--threshold", arguments.threshold).value_or(analysis::LeakCriteria::kDefaultThreshold);
  const std::size_t colon = arguments.ranks.size() == 1 ? arguments.ranks[0].find(':') : std::string::npos;
  const int ways =
      (arguments.files.size() == 2 ? 1 : 0) + (colon != std::string::npos ? 1 : 0) + (arguments.marks.empty() ? 0 : 1);
  if (ways != 1)
    throw UserError("say what to compare", "give two files, or one file with --ranks A:B or with --marks A:B");
  ReadArguments reading = static_cast<const ReadArguments&>(arguments);
  if (colon != std::string::npos) reading.ranks.clear();
  const ReportOptions options = options_from(reading);
  const Report first(aggregator::read_job(arguments.files[0]), options);

  if (!arguments.marks.empty()) {
    const auto [before, after] = analysis::sides_at_marks(first.job, first.sites, arguments.marks);
    return show({first, first, "between the marks " + text::printable(arguments.marks), true,
                 analysis::compare(before, after, threshold)},
                arguments);
  }
  if (colon != std::string::npos) {
    const std::vector<int> a = ranks_with_data(first.job, arguments.ranks[0].substr(0, colon));
    const std::vector<int> b = ranks_with_data(first.job, arguments.ranks[0].substr(colon + 1));
    const analysis::Diff diff = analysis::compare(analysis::side_of_ranks(first.job, first.sites, a, true),
                                                  analysis::side_of_ranks(first.job, first.sites, b, true), threshold);
    return show({first, first, fmt::format("from {} to {}", text::ranks_phrase(a), text::ranks_phrase(b)), false, diff},
                arguments);
  }
  const Report second(aggregator::read_job(arguments.files[1]), options);
  const analysis::Diff diff =
      analysis::compare(analysis::side_of_ranks(first.job, first.sites, {}, false),
                        analysis::side_of_ranks(second.job, second.sites, {}, false), threshold);
  return show({first, second,
               fmt::format("from {} to {}", text::printable(arguments.files[0]), text::printable(arguments.files[1])),
               false, diff},
              arguments);
}

}  // namespace memtrace::cli
