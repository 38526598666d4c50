#include "aggregator/analysis/compare/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace memtrace::analysis {
namespace {

// Simplest first.
constexpr std::array<Shape, 10> kShapes{{
    {"constant", 0, false, false},
    {"linear", 1, false, false},
    {"linear / ranks", 1, false, true},
    {"constant / ranks", 0, false, true},
    {"quadratic", 2, false, false},
    {"quadratic / ranks", 2, false, true},
    {"cubic", 3, false, false},
    {"cubic / ranks", 3, false, true},
    {"n log n", 1, true, false},
    {"n log n / ranks", 1, true, true},
}};

double term(const Shape& shape, const Scale& scale) {
  return std::pow(scale.size, shape.power) * (shape.with_logarithm ? std::log2(std::max(scale.size, 1.0)) : 1) /
         (shape.over_ranks ? scale.ranks : 1);
}

// Weighted least squares. Memory does not shrink as a term grows.
Fit fit_shape(const Shape& shape, const std::vector<Observation>& observations) {
  double weights = 0;
  double mean_term = 0;
  double mean_value = 0;
  for (const auto& [at, value, noise] : observations) {
    const double weight = 1 / (noise * noise);
    weights += weight;
    mean_term += weight * term(shape, at);
    mean_value += weight * value;
  }
  mean_term /= weights;
  mean_value /= weights;
  double spread = 0;
  double together = 0;
  for (const auto& [at, value, noise] : observations) {
    spread += std::pow((term(shape, at) - mean_term) / noise, 2);
    together += (term(shape, at) - mean_term) * (value - mean_value) / (noise * noise);
  }
  Fit fit{&shape};
  fit.factor = spread > 1e-18 * mean_term * mean_term * weights ? std::max(0.0, together / spread) : 0;
  fit.constant = mean_value - fit.factor * mean_term;
  for (const auto& [at, value, noise] : observations)
    fit.misfit += std::pow((fit.constant + fit.factor * term(shape, at) - value) / noise, 2);
  fit.misfit = std::sqrt(fit.misfit / static_cast<double>(observations.size()));
  return fit;
}

}  // namespace

double Fit::at(const Scale& scale) const { return constant + factor * term(*shape, scale); }

std::vector<Fit> fit_scaling(const std::vector<Observation>& observations) {
  const bool ranks_vary = std::ranges::any_of(
      observations, [&](const Observation& each) { return each.at.ranks != observations[0].at.ranks; });
  // Any shape goes through two points.
  std::set<double> sizes;
  for (const Observation& each : observations) sizes.insert(each.at.size);
  std::vector<Fit> fits;
  for (const Shape& shape : kShapes) {
    if (sizes.size() == 2 && (shape.power > 1 || shape.with_logarithm)) continue;
    if (!shape.over_ranks || ranks_vary) fits.push_back(fit_shape(shape, observations));
  }
  // A figure that stands still within its noise says nothing of any term.
  if (fits[0].misfit <= 1) return {fits[0]};
  const double best = std::ranges::min(fits, {}, &Fit::misfit).misfit;
  std::erase_if(fits, [&](const Fit& fit) { return fit.misfit > std::max(1.0, 2 * best); });
  // n log n lies so near to linear that it must fit far better to be believed.
  const auto chosen = std::ranges::min_element(fits, {}, [&](const Fit& fit) {
    return std::max(fit.misfit, 0.05) * (fit.shape->with_logarithm ? 3 : fit.shape->power > 1 ? 1.5 : 1);
  });
  std::iter_swap(fits.begin(), chosen);
  return fits;
}

}  // namespace memtrace::analysis
