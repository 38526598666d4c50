#include "aggregator/analysis/leaks/in_users_terms.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace memtrace::analysis {
namespace {

constexpr double kMostOfGrowth = 0.8;

std::string without_numbers(std::string_view name) {
  std::string plain;
  bool was_digit = false;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !was_digit) plain += is_digit ? '#' : letter;
    was_digit = is_digit;
  }
  return plain;
}

double rate_of(const Leak& leak) { return std::accumulate(leak.rates.begin(), leak.rates.end(), 0.0); }

bool lies_under(const Leak& memory, const Leak& blocks, const Sites& sites) {
  return memory.site && blocks.site && sites[*memory.site].lies_under(sites[*blocks.site]) &&
         std::ranges::find_first_of(memory.ranks, blocks.ranks) != memory.ranks.end();
}

}  // namespace

std::vector<std::string> region_of_growth(const Job& job, const GrowthByRank& ranks) {
  std::vector<std::pair<std::vector<std::string_view>, double>> paths;
  double total = 0;
  for (const auto& [number, growth] : ranks) {
    for (const auto& [stack, rise] : growth.stacks) {
      paths.emplace_back(region_of(job, stack), rise);
      total += rise;
    }
  }
  std::vector<std::string> region;
  for (std::size_t depth = 0;; ++depth) {
    std::erase_if(paths, [depth](const auto& path) { return path.first.size() <= depth; });
    std::map<std::string, double> rises;
    for (const auto& [path, rise] : paths) rises[std::string(path[depth])] += rise;
    const auto has_nearly_all = [&](const auto& name) { return name.second > kMostOfGrowth * total; };
    if (std::ranges::none_of(rises, has_nearly_all)) {
      for (const auto& [name, rise] : std::exchange(rises, {})) rises[without_numbers(name)] += rise;
    }
    const auto found = std::ranges::find_if(rises, has_nearly_all);
    if (found == rises.end()) return region;
    const std::string& name = region.emplace_back(found->first);
    std::erase_if(paths, [&](const auto& path) {
      return path.first[depth] != name && without_numbers(path.first[depth]) != name;
    });
  }
}

void join_framework_leaks(std::vector<Leak>& leaks, const Sites& sites) {
  // No limit of the host's bounds them.
  for (Leak& leak : leaks) {
    if (leak.site && sites[*leak.site].named.is_on_device()) leak.forecast.reset();
  }
  std::vector<Leak> kept;
  std::vector<bool> is_explained(leaks.size());
  for (std::size_t index = 0; index < leaks.size(); ++index) {
    const Leak& memory = leaks[index];
    double explained = 0;
    for (Leak& blocks : leaks) {
      if (!lies_under(memory, blocks, sites)) continue;
      explained += rate_of(blocks);
      if (memory.forecast && (!blocks.forecast || memory.forecast->seconds < blocks.forecast->seconds))
        blocks.forecast = memory.forecast;
      if (!memory.holders.ranks.empty()) blocks.holders = memory.holders;
    }
    is_explained[index] = explained > rate_of(memory) / 2;
  }
  for (std::size_t index = 0; index < leaks.size(); ++index) {
    if (!is_explained[index]) kept.push_back(std::move(leaks[index]));
  }
  leaks = std::move(kept);
}

}  // namespace memtrace::analysis
