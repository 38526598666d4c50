#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "launcher/commands/reading.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

// `1000`, `1e6`, `1,000,000` or `64K`.
double number_in(const std::string& text, const std::string& source) {
  std::string digits(text::trimmed(text));
  std::erase_if(digits, [](char c) { return c == ',' || c == '_'; });
  double value = 0;
  try {
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr != digits.data() + digits.size())
      value = static_cast<double>(text::parse_size(digits));
  } catch (const UserError&) {
    value = 0;
  }
  if (!(value > 0) || value > 1e18)
    throw UserError(fmt::format("{}: '{}' is not a number above 0", source, text::printable(text)),
                    "write it like 1000, 1e6 or 64K");
  return value;
}

double size_of_run(const Report& report, const std::string& file, analysis::PredictionRequest& request) {
  const auto& tags = report.job.facts.tags;
  const auto tag = tags.find(request.parameter);
  if (tag != tags.end())
    return number_in(tag->second, fmt::format("the tag {} of {}", text::printable(tag->first), text::printable(file)));
  request.is_ranks = request.parameter == "ranks";
  if (request.is_ranks) return static_cast<double>(report.job.facts.size);
  throw UserError(fmt::format("{} has no tag {}", text::printable(file), text::printable(request.parameter)),
                  fmt::format("run each size with `memtrace --tag {}=VALUE`", text::printable(request.parameter)));
}

}  // namespace

int predict_command(const PredictArguments& arguments) {
  analysis::PredictionRequest request{std::string(text::trimmed(arguments.parameter)), false,        {}, {},
                                      size_option("--limit", arguments.limit),         arguments.all};
  if (!arguments.at.empty()) request.at = number_in(arguments.at, "--at");
  if (!arguments.at_ranks.empty()) request.ranks = number_in(arguments.at_ranks, "--at-ranks");
  const ReportOptions options = options_from(arguments);
  std::vector<analysis::Run> runs;
  std::vector<analysis::RankRun> by_ranks;
  std::vector<FileGap> gaps;
  for (const std::string& file : arguments.files) {
    const auto loaded = load_report(file, options);
    const Report& report = *loaded;
    const double size = size_of_run(report, file, request);
    const auto unseen = analysis::gaps_for(report.overview.gaps, analysis::Question::peak);
    if (!unseen.empty() || analysis::first_failure(report.job) || report.job.ranks.empty()) {
      throw UserError(
          fmt::format("{} is of a run that failed or is not whole, so its peak may be too low", text::printable(file)),
          "leave it out" + (unseen.empty() ? "" : ", or mend its gap: " + text::printable(unseen.front().text())));
    }
    // Its peak stands, but a steep term may hide in memory that has no site.
    for (analysis::JobGap& gap : analysis::gaps_for(report.overview.gaps, analysis::Question::growth))
      gaps.push_back({file, std::move(gap)});
    runs.push_back(analysis::measure_run(report.job, report.overview, report.sites, size));
    runs.back().file = file;
    if (request.is_ranks) by_ranks.push_back(analysis::measure_ranks(report.job, report.overview, report.sites));
  }
  analysis::Prediction prediction = analysis::predict(std::move(runs), request);
  prediction.trends = analysis::find_rank_trends(std::move(by_ranks), request.limit);
  print(arguments.json ? prediction_json(prediction, request, gaps) : prediction_text(prediction, request, gaps));
  return 0;
}

}  // namespace memtrace::cli
