#include "aggregator/analysis/peak/replicas.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

// The arrays of one site, size and sample. Rank 0 may come to that line by a path of its own, to read them from a file.
struct Copies {
  const LargeArray* first = nullptr;
  std::size_t ranks = 0;
  std::size_t read_in_full = 0;
  std::optional<std::int64_t> whole_hash;
  bool differ = false;
  Bytes resident = INT64_MAX;

  void add(const LargeArray& array, Bytes its_resident) {
    if (first == nullptr || first->name.empty()) first = &array;
    ++ranks;
    resident = std::min(resident, its_resident);
    if (!array.whole_hash) return;
    ++read_in_full;
    differ = differ || (whole_hash && whole_hash != array.whole_hash);
    whole_hash = array.whole_hash;
  }
};

std::vector<Copies> copies_in(const Job& job, const Sites& sites) {
  // The name tells static variables apart. The last part counts those of one rank that are equal in all else.
  using Key = std::tuple<std::optional<std::size_t>, std::string_view, Bytes, std::int64_t>;
  std::map<std::pair<Key, int>, Copies> found;
  std::size_t compared = 0;
  for (const auto& [number, rank] : job.ranks) {
    if (rank.facts.outlined_pid) continue;  // its contents are not known
    ++compared;
    const std::vector<LargeArray>& arrays = rank.main().tables.arrays;
    const std::vector<Bytes> resident = resident_of_arrays(rank);
    std::map<Key, int> times;
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const LargeArray& array = arrays[index];
      if (!array.sample_hash) continue;
      const Key key = array.is_static() ? Key(std::nullopt, array.name, array.size, *array.sample_hash)
                                        : Key(sites.id_of(array.stack, array.kind), {}, array.size, *array.sample_hash);
      const std::pair nth(key, times[key]++);
      if (compared == 1 || found.contains(nth)) found[nth].add(array, resident[index]);
    }
  }
  std::vector<Copies> everywhere;
  for (const auto& [key, copies] : found) {
    if (compared > 1 && copies.ranks == compared && !copies.differ) everywhere.push_back(copies);
  }
  return everywhere;
}

}  // namespace

Replicas find_replicas(const Job& job, const Sites& sites) {
  Replicas replicas;
  if (job.ranks.size() < 2) return replicas;
  std::map<std::string_view, Bytes> on_node;
  Bytes most_on_node = 0;
  for (const auto& [number, rank] : job.ranks) {
    most_on_node = std::max(most_on_node, ++on_node[rank.host]);
    for (const Survey& survey : rank.main().tables.survey) {
      if (survey.problem.empty()) continue;
      replicas.unread.push_back(number);
      replicas.problem = survey.problem;
    }
  }
  for (const Copies& copies : copies_in(job, sites)) {
    const LargeArray& array = *copies.first;
    const ArrayPlace place = place_of(array, sites);
    const bool is_librarys =
        place.place && (place.place->component == kMpiComponent || place.place->is_mapped_by_library());
    if (copies.resident < kLeastArrayBytes / 2 || is_librarys) continue;
    const Replica replica{place, array.size, copies.resident,
                          copies.read_in_full == job.ranks.size() ? array.size : array.sampled,
                          copies.resident * (std::ssize(job.ranks) - std::ssize(on_node))};
    const bool is_zero = array.sample_hash == 0 && copies.whole_hash.value_or(0) == 0;
    (is_zero ? replicas.zeros : replicas.alike).push_back(replica);
    if (is_zero) continue;
    replicas.saving += replica.saving;
    replicas.saving_on_node += replica.resident * (most_on_node - 1);
  }
  for (auto* list : {&replicas.alike, &replicas.zeros})
    std::ranges::stable_sort(*list, std::greater(), &Replica::resident);
  return replicas;
}

}  // namespace memtrace::analysis
