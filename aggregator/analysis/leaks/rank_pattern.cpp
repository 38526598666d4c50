#include "aggregator/analysis/leaks/rank_pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace memtrace::analysis {
namespace {

template <typename Trait>
bool are_those_with(const std::vector<int>& some, const std::vector<int>& all, Trait has_trait) {
  return std::ranges::all_of(some, has_trait) && std::ranges::count_if(all, has_trait) == std::ssize(some);
}

std::string common_trait(const Job& job, const std::vector<int>& some, const std::vector<int>& all) {
  std::set<std::string_view> hosts;
  for (const int rank : some) hosts.insert(job.ranks.at(rank).host);
  if (are_those_with(some, all, [&](int rank) { return hosts.contains(job.ranks.at(rank).host); }) &&
      hosts.size() < some.size()) {
    return hosts.size() <= 3 ? fmt::format("every rank on {}", fmt::join(hosts, " and "))
                             : fmt::format("every rank on {} nodes", hosts.size());
  }
  std::map<std::string_view, int> firsts;
  for (const int rank : all) firsts.try_emplace(job.ranks.at(rank).host, rank);
  if (are_those_with(some, all, [&](int rank) { return firsts.at(job.ranks.at(rank).host) == rank; }))
    return "the first rank of each node";
  const int stride = some[1] - some[0];
  if (stride > 1 && (stride == 2 || some.size() > 2) &&
      are_those_with(some, all, [&](int rank) { return rank % stride == some[0] % stride; })) {
    return stride == 2 ? (some[0] % 2 == 0 ? "the even ranks" : "the odd ranks")
                       : fmt::format("one rank in every {}", stride);
  }
  return are_those_with(some, all, [](int rank) { return rank != 0; }) ? "all but rank 0" : "";
}

}  // namespace

RankPattern pattern_of(const Job& job, const std::vector<int>& some, const std::vector<int>& judged) {
  std::vector<int> all;
  std::ranges::set_union(some, judged, std::back_inserter(all));
  if (some.size() == all.size()) return {};
  if (some.size() == 1)
    return {"outlier", some[0] == 0 ? "rank 0" : some[0] == job.facts.size - 1 ? "the last rank" : ""};
  std::string common = common_trait(job, some, all);
  if (!common.empty()) return {"subset", std::move(common)};
  if (some.size() * 20 >= all.size() * 19) return {};
  return {
      some.size() <= std::max<std::size_t>(2, all.size() / 20) && some.size() * 2 < all.size() ? "outlier" : "subset",
      ""};
}

}  // namespace memtrace::analysis
