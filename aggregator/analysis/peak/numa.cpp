#include "aggregator/analysis/peak/numa.h"

#include <algorithm>

namespace memtrace::analysis {

const Survey* numa_of(const Rank& rank) {
  const std::vector<Survey>& surveys = rank.main().tables.survey;
  return !surveys.empty() && surveys[0].local && surveys[0].remote ? surveys.data() : nullptr;
}

std::vector<RemoteArray> find_remote_arrays(const Job& job, const Sites& sites) {
  constexpr double kLeastRemotePart = 0.2;
  std::vector<RemoteArray> found;
  std::map<std::pair<std::optional<std::size_t>, std::string_view>, std::size_t> indexes;
  for (const auto& [number, rank] : job.ranks) {
    for (const LargeArray& array : rank.main().tables.arrays) {
      if (array.remote.value_or(0) == 0) continue;
      const Bytes remote = std::min(array.remote.value_or(0), Bytes{1} << 40);
      const Bytes resident = remote + std::min(array.local.value_or(0), Bytes{1} << 40);
      if (static_cast<double>(remote) < kLeastRemotePart * static_cast<double>(resident)) continue;
      const auto site = array.is_static() ? std::nullopt : sites.id_of(array.stack, array.kind);
      const auto [index, is_new] = indexes.try_emplace({site, array.name}, found.size());
      RemoteArray& sum = is_new ? found.emplace_back(RemoteArray{place_of(array, sites), {}}) : found[index->second];
      if (sum.ranks.empty() || sum.ranks.back() != number) sum.ranks.push_back(number);
      sum.resident += resident;
      sum.remote += remote;
    }
  }
  std::ranges::stable_sort(found, std::greater(), &RemoteArray::remote);
  return found;
}

}  // namespace memtrace::analysis
