#include "aggregator/analysis/compare/predict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::analysis {
namespace {

constexpr std::size_t kLeastSizes = 3;
constexpr std::size_t kLeastRankCounts = 2;
constexpr double kPage = 4096;
constexpr double kResidentNoise = 1.5 * (1 << 20);
constexpr double kWorstMisfit = 0.1;
constexpr Bytes kWidestRange = 3;
constexpr double kLargestSize = 1e18;
// Among so many runs, one that is off by so much, and so many times further than any other, is odd.
constexpr std::size_t kLeastRunsToDropOne = 6;
constexpr double kLeastOddity = 0.05;
constexpr double kOdderThanOthers = 4;

struct Model {
  std::optional<Run::Holder> site;
  std::vector<Fit> fits;
};

std::vector<Model> fit_all(const std::vector<Run>& runs) {
  std::map<SiteName, Run::Holder> sites;
  for (const Run& run : runs) {
    for (const auto& [name, holder] : run.sites) sites[name] = holder;
  }
  // The rest then shrinks too, as code is shared, and the sites' noise must not hide that.
  const bool is_by_ranks = std::ranges::all_of(runs, [](const Run& run) { return run.scale.size == run.scale.ranks; });
  std::vector<Model> models;
  std::vector<Observation> rest;
  rest.reserve(runs.size());
  for (const Run& run : runs)
    rest.push_back({run.scale, run.peak / run.ranks_on_node, kResidentNoise + run.peak / run.ranks_on_node / 100});
  for (const auto& [name, holder] : sites) {
    std::vector<Observation> observations;
    std::size_t present = 0;
    for (const Run& run : runs) {
      const auto found = run.sites.find(name);
      const Run::Holder own = found == run.sites.end() ? Run::Holder() : found->second;
      observations.push_back({run.scale, own.bytes, own.error + own.bytes / 500 + kPage});
      present += own.bytes > 0 ? 1 : 0;
    }
    // A site that is at the peak of one run alone has no trend of its own.
    if (present < 2) continue;
    const Model& model = models.emplace_back(Model{holder, fit_scaling(observations)});
    for (std::size_t i = 0; i < runs.size(); ++i) {
      rest[i].value -= is_by_ranks ? model.fits.front().at(runs[i].scale) : observations[i].value;
      rest[i].noise += is_by_ranks ? 0 : observations[i].noise - kPage;
    }
  }
  models.push_back({std::nullopt, fit_scaling(rest)});
  return models;
}

double total_at(const std::vector<Model>& models, const Scale& scale) {
  double total = 0;
  for (const Model& model : models) total += model.fits.front().at(scale);
  return total;
}

// As a part of its peak.
double misfit_at(const std::vector<Model>& models, const Run& run) {
  return std::abs(total_at(models, run.scale) * run.ranks_on_node / run.peak - 1);
}

const Run& worst_fitted(const std::vector<Model>& models, const std::vector<Run>& runs) {
  return *std::ranges::max_element(runs, {}, [&](const Run& run) { return misfit_at(models, run); });
}

Bytes whole_bytes(double bytes) { return std::llround(std::clamp(bytes, 0.0, 0x1p62)); }

std::set<double> sizes_of(const std::vector<Run>& runs) {
  std::set<double> sizes;
  for (const Run& run : runs) sizes.insert(run.scale.size);
  return sizes;
}

std::optional<Prediction::OddRun> drop_odd_run(std::vector<Run>& runs) {
  if (runs.size() < kLeastRunsToDropOne) return std::nullopt;
  const std::vector<Model> of_all = fit_all(runs);
  double least_misfit = misfit_at(of_all, worst_fitted(of_all, runs)) / kOdderThanOthers;
  std::optional<std::pair<std::ptrdiff_t, double>> odd;
  for (std::ptrdiff_t index = 0; index < std::ssize(runs); ++index) {
    const Run& run = runs[index];
    std::vector<Run> others = runs;
    others.erase(others.begin() + index);
    const std::set<double> sizes = sizes_of(others);
    if (sizes.size() < kLeastSizes) continue;
    const std::vector<Model> models = fit_all(others);
    const double misfit = misfit_at(models, worst_fitted(models, others));
    const double expected = total_at(models, run.scale) * run.ranks_on_node;
    // The largest may be the first to show a steeper term.
    const bool may_be_right = run.scale.size > *sizes.rbegin() && run.peak > expected;
    if (may_be_right || misfit >= least_misfit || misfit_at(models, run) < kLeastOddity) continue;
    least_misfit = misfit;
    odd = {index, expected};
  }
  if (!odd) return std::nullopt;
  const Run run = std::move(runs[odd->first]);
  runs.erase(runs.begin() + odd->first);
  return Prediction::OddRun{run.file, run.scale.size, whole_bytes(run.peak), whole_bytes(odd->second)};
}

// What a node needs at any size, and how sure that is.
struct Need {
  struct Range {
    Bytes peak;
    Bytes low;
    Bytes high;

    [[nodiscard]] bool is_too_wide() const { return high / kWidestRange > low; }
  };

  const std::vector<Model>& models;
  const Run& largest;
  const PredictionRequest& request;
  double misfit;
  double ranks_on_node = 1;

  [[nodiscard]] Scale scale_at(double size) const {
    return {size, request.is_ranks ? size : request.ranks.value_or(largest.scale.ranks)};
  }
  [[nodiscard]] Bytes on_node(double bytes) const { return whole_bytes(bytes * ranks_on_node); }

  [[nodiscard]] Range at(double size) const {
    double low = 0;
    double high = 0;
    const auto bytes_by = [&](const Fit& fit) { return fit.at(scale_at(size)); };
    for (const Model& model : models) {
      low += bytes_by(std::ranges::min(model.fits, {}, bytes_by));
      high += bytes_by(std::ranges::max(model.fits, {}, bytes_by));
    }
    // The further out, the less a good fit promises.
    const double doubt = misfit + 0.02 * (1 + std::max(0.0, std::log2(size / largest.scale.size)));
    return {on_node(total_at(models, scale_at(size))), on_node(low * std::max(0.0, 1 - doubt)),
            on_node(high * (1 + doubt))};
  }

  // The first size at which that figure passes the limit is just above it. Null if it never does.
  [[nodiscard]] std::optional<double> largest_within(Bytes limit, Bytes Range::*figure,
                                                     const std::set<double>& sizes) const {
    const auto fits = [&](double size) { return at(size).*figure <= limit; };
    // Few ranks need more than many.
    double below = request.is_ranks && fits(*sizes.rbegin()) ? *sizes.rbegin() : std::min(1.0, *sizes.begin());
    if (!fits(below)) return fits(kLargestSize) ? std::nullopt : std::optional(0.0);
    while (fits(2 * below)) {
      below *= 2;
      if (below > kLargestSize) return std::nullopt;
    }
    double above = 2 * below;
    for (int halving = 0; halving < 52; ++halving) {
      const double middle = (below + above) / 2;
      (fits(middle) ? below : above) = middle;
    }
    return std::ranges::all_of(sizes, [](double size) { return size == std::floor(size); }) ? std::floor(below) : below;
  }
};

void add_largest_that_fits(Prediction& result, const Need& need, const std::set<double>& sizes) {
  const auto size = result.limit > 0 ? need.largest_within(result.limit, &Need::Range::peak, sizes) : std::nullopt;
  if (!size) return;
  result.is_withheld = *size > 0 && need.at(*size).is_too_wide();
  if (result.is_withheld) return;
  result.largest_that_fits = {*size, need.largest_within(result.limit, &Need::Range::high, sizes).value_or(*size),
                              need.largest_within(result.limit, &Need::Range::low, sizes)};
}

}  // namespace

Run measure_run(const Job& job, const Overview& overview, const Sites& sites, double size) {
  const NodeOverview& node =
      *std::ranges::max_element(overview.nodes, {}, [](const NodeOverview& each) { return each.peak.bytes; });
  Run run{{size, static_cast<double>(job.facts.size)},
          static_cast<double>(node.ranks.size()),
          static_cast<double>(node.peak.bytes),
          node.limits.limit,
          {}};
  for (const auto& [name, holding] : side_of_ranks(job, sites, node.ranks)) {
    const Site& site = *holding.site;
    if (site.kind != MemoryKind::heap && site.kind != MemoryKind::mapped) continue;
    const Estimate bytes = holding.usage.at_peak();
    // What is never touched takes no memory at any size.
    const auto untouched = static_cast<double>(holding.untouched.at_peak);
    const double touched = std::max(0.0, static_cast<double>(bytes.value) - untouched);
    run.sites[name] = {site.at.label(),
                       std::string(site.at.file),
                       site.at.line,
                       touched / run.ranks_on_node,
                       (static_cast<double>(bytes.error) + std::min(untouched, touched) / 50) / run.ranks_on_node,
                       holding.build};
  }
  return run;
}

Prediction predict(std::vector<Run> runs, const PredictionRequest& request) {
  const std::size_t least = request.is_ranks ? kLeastRankCounts : kLeastSizes;
  if (const std::size_t count = sizes_of(runs).size(); count < least) {
    throw UserError(
        fmt::format("there are runs at only {} of the {} different sizes that a fit needs", count, least),
        fmt::format("run at more values of {}, best a factor of two apart", text::printable(request.parameter)));
  }
  std::ranges::stable_sort(runs, {}, [](const Run& run) { return std::pair(run.scale.size, run.scale.ranks); });
  for (auto run = runs.begin(); run + 1 != runs.end(); ++run) follow_rebuild(run->sites, runs.back().sites);
  Prediction result;
  result.left_out = drop_odd_run(runs);
  const std::vector<Model> models = fit_all(runs);
  const Run& worst = worst_fitted(models, runs);
  Need need{models, runs.back(), request, misfit_at(models, worst)};
  if (need.misfit > kWorstMisfit) {
    throw UserError(fmt::format("the runs fit no model: at {}={:g} the best one is off by {:.0f}%",
                                text::printable(request.parameter), worst.scale.size, need.misfit * 100),
                    "check that the runs differ in that alone, and that each ran to its end. Memory that grows in "
                    "steps needs larger sizes");
  }

  result.at = need.scale_at(request.at.value_or(2 * runs.back().scale.size));
  result.ranks_on_node = need.ranks_on_node = std::min(runs.back().ranks_on_node, result.at.ranks);
  double most_growth = 0;
  for (const Model& model : models) {
    const Fit& fit = model.fits.front();
    result.terms.push_back({model.site, fit.shape->name, need.on_node(fit.at(result.at))});
    const double growth = std::abs(fit.at(result.at) - fit.constant);
    if (growth > most_growth) std::tie(most_growth, result.model) = std::pair(growth, fit.shape->name);
  }
  std::ranges::stable_sort(result.terms, std::greater(), &Term::bytes);
  const Need::Range range = need.at(result.at.size);
  if (range.is_too_wide()) {
    throw UserError(
        fmt::format("the runs fit no model well enough: at {}={:g} those that fit are more than {} times apart",
                    text::printable(request.parameter), result.at.size, kWidestRange),
        "add runs at larger sizes. Memory that grows in steps, or only a little, hides its shape in small ones");
  }
  std::tie(result.peak, result.low, result.high) = std::tuple(range.peak, range.low, range.high);
  result.limit = request.limit.value_or(runs.back().limit);
  add_largest_that_fits(result, need, sizes_of(runs));
  return result;
}

}  // namespace memtrace::analysis
