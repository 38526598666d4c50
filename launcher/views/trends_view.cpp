// What `diff` and `predict` say of runs on different numbers of ranks.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "launcher/views/json.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kRowsOfTrend = 6;
constexpr std::array kTrendTitles{"grows with ranks", "stays", "shrinks"};

std::vector<std::string> with_sizes(std::string first, const auto& sizes) {
  std::vector<std::string> cells{std::move(first)};
  for (const auto& bytes : sizes) cells.push_back(size_phrase(analysis::Estimate{bytes}));
  return cells;
}

void add_trend(TextTable& table, const analysis::RankTrends& trends, analysis::Trend trend, bool all) {
  std::vector<Bytes> rest(trends.ranks.size());
  std::size_t shown = 0;
  std::int64_t left_out = 0;
  const auto title = [&] { return shown == 0 ? kTrendTitles[static_cast<std::size_t>(trend)] : ""; };
  for (const auto& [place, its_trend, bytes] : trends.sites) {
    if (its_trend != trend) continue;
    const Bytes most = std::ranges::max(bytes, {}, &analysis::Estimate::value).value;
    if (!all && (shown == kRowsOfTrend || most < trends.need.back() / 200)) {
      std::ranges::transform(rest, bytes, rest.begin(), std::plus(), {}, &analysis::Estimate::value);
      ++left_out;
      continue;
    }
    std::vector<std::string> cells = with_sizes(title(), bytes);
    const bool is_static = place.kind == "static";
    const bool is_apps = is_static || place.component == analysis::kAppComponent;
    const std::string label = text::printable(place.label, 60);
    cells.insert(cells.end(), {is_static ? "static " + label : function_phrase(place.frame()),
                               is_static ? text::printable(place.module) : place_phrase(place.frame()),
                               (is_static || label.empty() ? "" : "array " + label + (is_apps ? "" : " ")) +
                                   (is_apps ? "" : fmt::format("[{}]", text::printable(place.component)))});
    table.add(std::move(cells));
    ++shown;
  }
  if (left_out == 0) return;
  table.add(with_sizes(title(), rest));
  table.extend(table.rows() - 1, fmt::format("({})", text::counted(left_out, "smaller site")));
}

std::string capacity_lines(const analysis::RankTrends& trends, double at_ranks) {
  std::string text =
      fmt::format("A rank needs about {} however many there are", text::format_size(std::llround(trends.fixed)));
  if (trends.for_each_rank * at_ranks > trends.fixed / 100)
    text += fmt::format(", {} for each rank of the job", text::format_size(std::llround(trends.for_each_rank)));
  text += fmt::format(", and its part of {}.", text::format_size(std::llround(trends.divided)));
  const auto alone = trends.ranks_on_one_node();
  const auto of_many = trends.ranks_on_node(at_ranks);
  if (alone && of_many) {
    text += fmt::format(" A node with {} can hold {}", text::format_size(trends.limit),
                        *alone == 0 ? "this job on no number of ranks"
                                    : fmt::format("about {} if it runs the whole job", text::counted(*alone, "rank")));
    if (static_cast<double>(*alone) < at_ranks)
      text += fmt::format(", and {} of a job with {:.12g}", text::counted(*of_many, "rank"), at_ranks);
    text += ".";
  }
  return wrapped(text, 2);
}

}  // namespace

std::string trends_text(const analysis::RankTrends& trends, double at_ranks, bool all) {
  TextTable table("l" + std::string(trends.ranks.size(), 'r') + "lll");
  table.add({""});
  for (const std::int64_t ranks : trends.ranks) table.extend(0, text::counted(ranks, "rank"));
  table.add(with_sizes("a rank needs", trends.need));
  for (const auto trend : {analysis::Trend::grows, analysis::Trend::stays, analysis::Trend::shrinks})
    add_trend(table, trends, trend, all);
  return "\nAs ranks are added (resident at the peak, on the rank that holds most of each site)\n" + table.render(2) +
         capacity_lines(trends, at_ranks);
}

json::Json json::of_trends(const std::optional<analysis::RankTrends>& trends, double at_ranks) {
  if (!trends) return {};
  Json sites = Json::array();
  for (const auto& [place, trend, estimates] : trends->sites) {
    std::vector<Bytes> bytes(estimates.size());
    std::vector<Bytes> errors(estimates.size());
    std::ranges::transform(estimates, bytes.begin(), &analysis::Estimate::value);
    std::ranges::transform(estimates, errors.begin(), &analysis::Estimate::error);
    sites.emplace_back(of_place(place))
        .update({{"trend", analysis::kTrendNames[static_cast<std::size_t>(trend)]},
                 {"bytes", bytes},
                 {"bytes_error", errors}});
  }
  return {{"ranks", trends->ranks},
          {"need", trends->need},
          {"fixed", std::llround(trends->fixed)},
          {"divided", std::llround(trends->divided)},
          {"for_each_rank", std::llround(trends->for_each_rank)},
          {"limit", or_null(trends->limit)},
          {"ranks_on_one_node", or_null(trends->ranks_on_one_node())},
          {"ranks_on_node", or_null(trends->ranks_on_node(at_ranks))},
          {"sites", std::move(sites)}};
}

}  // namespace memtrace::cli
