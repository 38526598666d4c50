#include <fmt/core.h>

#include <algorithm>

#include "launcher/commands/reading.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

std::vector<FileGap> gaps_in(const Report& report, const std::string& file, const analysis::GapScope& scope) {
  std::vector<FileGap> gaps;
  for (analysis::JobGap& gap : analysis::gaps_for(report.overview.gaps, analysis::Question::growth, scope))
    gaps.push_back({file, std::move(gap)});
  return gaps;
}

int show(const Comparison& comparison, const DiffArguments& arguments) {
  print(arguments.json ? diff_json(comparison) : diff_text(comparison));
  if (!arguments.check) return 0;
  if (comparison.diff.regression) return kExitFound;
  return comparison.gaps.empty() ? 0 : kExitNotJudged;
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

std::optional<analysis::RankTrends> trends_between(const Report& first, const Report& second) {
  if (first.job.facts.size == second.job.facts.size) return std::nullopt;
  return analysis::find_rank_trends({analysis::measure_ranks(first.job, first.overview, first.sites),
                                     analysis::measure_ranks(second.job, second.overview, second.sites)});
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
  const auto loaded = load_report(arguments.files[0], options);
  const Report& first = *loaded;
  const std::string& file = arguments.files[0];

  if (!arguments.marks.empty()) {
    const auto [before, after, stretches] = analysis::sides_at_marks(first.job, first.sites, arguments.marks);
    return show({first, first, "between the marks " + text::printable(arguments.marks), true,
                 analysis::compare(before, after, threshold), gaps_in(first, file, {threshold, {}, stretches})},
                arguments);
  }
  if (colon != std::string::npos) {
    const std::vector<int> a = ranks_with_data(first.job, arguments.ranks[0].substr(0, colon));
    const std::vector<int> b = ranks_with_data(first.job, arguments.ranks[0].substr(colon + 1));
    const analysis::Diff diff = analysis::compare(analysis::side_of_ranks(first.job, first.sites, a),
                                                  analysis::side_of_ranks(first.job, first.sites, b), threshold);
    analysis::GapScope scope{threshold};
    std::ranges::set_union(a, b, std::back_inserter(scope.ranks));
    return show({first, first, fmt::format("from {} to {}", text::ranks_phrase(a), text::ranks_phrase(b)), false, diff,
                 gaps_in(first, file, scope)},
                arguments);
  }
  const auto loaded_too = load_report(arguments.files[1], options);
  const Report& second = *loaded_too;
  analysis::Side before = analysis::side_of_ranks(first.job, first.sites, {});
  const analysis::Side after = analysis::side_of_ranks(second.job, second.sites, {});
  analysis::follow_rebuild(before, after);
  const analysis::Diff diff =
      analysis::compare(before, after, threshold, analysis::explained_by_ranks(first.job, second.job));
  std::vector<FileGap> gaps = gaps_in(first, file, {threshold});
  std::ranges::move(gaps_in(second, arguments.files[1], {threshold}), std::back_inserter(gaps));
  return show({first, second, fmt::format("from {} to {}", text::printable(file), text::printable(arguments.files[1])),
               false, diff, std::move(gaps), trends_between(first, second)},
              arguments);
}

}  // namespace memtrace::cli
