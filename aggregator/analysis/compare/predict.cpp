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
constexpr double kPage = 4096;
constexpr double kResidentNoise = 1.5 * (1 << 20);
constexpr double kWorstMisfit = 0.1;
constexpr Bytes kWidestRange = 3;
constexpr double kLargestSize = 1e18;

struct Model {
  std::optional<Run::Holder> site;
  std::vector<Fit> fits;
};

std::vector<Model> fit_all(const std::vector<Run>& runs) {
  std::map<SiteName, Run::Holder> sites;
  for (const Run& run : runs) {
    for (const auto& [name, holder] : run.sites) sites[name] = holder;
  }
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
    for (std::size_t i = 0; i < runs.size(); ++i) {
      rest[i].value -= observations[i].value;
      rest[i].noise += observations[i].noise - kPage;
    }
    models.push_back({holder, fit_scaling(observations)});
  }
  models.push_back({std::nullopt, fit_scaling(rest)});
  return models;
}

double total_at(const std::vector<Model>& models, const Scale& scale) {
  double total = 0;
  for (const Model& model : models) total += model.fits.front().at(scale);
  return total;
}

// Returns how far off the models are at the runs themselves, as a part of the peak.
double require_good_fit(const std::vector<Model>& models, const std::vector<Run>& runs,
                        const PredictionRequest& request) {
  double worst = 0;
  for (const Run& run : runs) {
    const double off = std::abs(total_at(models, run.scale) * run.ranks_on_node / run.peak - 1);
    if (off > kWorstMisfit) {
      throw UserError(fmt::format("the runs fit no model: at {}={:g} the best one is off by {:.0f}%",
                                  text::printable(request.parameter), run.scale.size, off * 100),
                      "check that the runs differ in that alone, and that each ran to its end. Memory that grows in "
                      "steps needs larger sizes");
    }
    worst = std::max(worst, off);
  }
  return worst;
}

Bytes whole_bytes(double bytes) { return std::llround(std::clamp(bytes, 0.0, 0x1p62)); }

}  // namespace

Run measure_run(const Job& job, const Overview& overview, const Sites& sites, double size) {
  const NodeOverview& node =
      *std::ranges::max_element(overview.nodes, {}, [](const NodeOverview& each) { return each.peak.bytes; });
  Run run{{size, static_cast<double>(job.facts.size)},
          static_cast<double>(node.ranks.size()),
          static_cast<double>(node.peak.bytes),
          node.limits.limit,
          {}};
  for (const auto& [name, holding] : side_of_ranks(job, sites, node.ranks, Match::by_function)) {
    const Site& site = *holding.site;
    if (site.kind != MemoryKind::heap && site.kind != MemoryKind::mapped) continue;
    const Estimate bytes = holding.usage.at_peak();
    run.sites[name] = {site.at.label(), std::string(site.at.file), site.at.line,
                       static_cast<double>(bytes.value) / run.ranks_on_node,
                       static_cast<double>(bytes.error) / run.ranks_on_node};
  }
  // What is never touched takes no memory at any size.
  for (const int number : node.ranks) {
    for (const Residency& blocks : job.ranks.at(number).main().tables.residency) {
      const auto id = sites.id_of(blocks.stack, blocks.kind);
      const auto holder = id ? run.sites.find(name_of(sites[*id])) : run.sites.end();
      if (holder == run.sites.end()) continue;
      const double untouched = static_cast<double>(blocks.requested - blocks.resident) / run.ranks_on_node;
      holder->second.bytes = std::max(0.0, holder->second.bytes - untouched);
      holder->second.error += std::min(untouched, holder->second.bytes) / 50;
    }
  }
  return run;
}

Prediction predict(const std::vector<Run>& runs, const PredictionRequest& request) {
  std::set<double> sizes;
  for (const Run& run : runs) sizes.insert(run.scale.size);
  if (sizes.size() < kLeastSizes) {
    throw UserError(
        fmt::format("there are runs at only {} of the {} different sizes that a fit needs", sizes.size(), kLeastSizes),
        fmt::format("run at more values of {}, best a factor of two apart", text::printable(request.parameter)));
  }
  const std::vector<Model> models = fit_all(runs);
  const double misfit = require_good_fit(models, runs, request);
  const Run& largest =
      *std::ranges::max_element(runs, {}, [](const Run& run) { return std::pair(run.scale.size, run.scale.ranks); });
  const auto scale_at = [&](double size) {
    return Scale{size, request.is_ranks ? size : request.ranks.value_or(largest.scale.ranks)};
  };

  Prediction result;
  result.at = scale_at(request.at.value_or(2 * largest.scale.size));
  result.ranks_on_node = std::min(largest.ranks_on_node, result.at.ranks);
  const auto on_node = [&](double bytes) { return whole_bytes(bytes * result.ranks_on_node); };
  double low = 0;
  double high = 0;
  double most_growth = 0;
  for (const Model& model : models) {
    const auto bytes_by = [&](const Fit& fit) { return fit.at(result.at); };
    const Fit& fit = model.fits.front();
    low += bytes_by(std::ranges::min(model.fits, {}, bytes_by));
    high += bytes_by(std::ranges::max(model.fits, {}, bytes_by));
    result.terms.push_back({model.site, fit.shape->name, on_node(bytes_by(fit))});
    const double growth = std::abs(bytes_by(fit) - fit.constant);
    if (growth > most_growth) std::tie(most_growth, result.model) = std::pair(growth, fit.shape->name);
  }
  std::ranges::stable_sort(result.terms, std::greater(), &Term::bytes);
  // The further out, the less a good fit promises.
  const double doubt = misfit + 0.02 * (1 + std::max(0.0, std::log2(result.at.size / largest.scale.size)));
  result.peak = on_node(total_at(models, result.at));
  result.low = on_node(low * std::max(0.0, 1 - doubt));
  result.high = on_node(high * (1 + doubt));

  if (result.high / kWidestRange > result.low) {
    throw UserError(
        fmt::format("the runs fit no model well enough: at {}={:g} those that fit are more than {} times apart",
                    text::printable(request.parameter), result.at.size, kWidestRange),
        "add runs at larger sizes. Memory that grows in steps, or only a little, hides its shape in small ones");
  }

  result.limit = request.limit.value_or(largest.limit);
  const auto fits = [&](double size) { return on_node(total_at(models, scale_at(size))) <= result.limit; };
  if (result.limit <= 0 || fits(kLargestSize)) return result;
  double below = std::min(1.0, *sizes.begin());
  double above = kLargestSize;
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = std::sqrt(below * above);
    (fits(middle) ? below : above) = middle;
  }
  const bool is_count = std::ranges::all_of(sizes, [](double size) { return size == std::floor(size); });
  result.largest_that_fits = !fits(below) ? 0 : is_count ? std::floor(below) : below;
  return result;
}

}  // namespace memtrace::analysis
