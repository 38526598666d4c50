#include "aggregator/analysis/peak/placed_array.h"

#include <algorithm>

namespace memtrace::analysis {

ArrayPlace place_of(const LargeArray& array, const Sites& sites) {
  if (array.is_static()) return {OwnerKind::static_data, {}, {}, array.name, array.path};
  ArrayPlace place{
      OwnerKind::site, sites.site_of(array.stack, array.kind), sites.id_of(array.stack, array.kind), {}, {}};
  // One stack may have several.
  if (!array.name.empty() && !place.place->is_mapped_by_library()) place.place->array.variable = array.name;
  return place;
}

std::vector<Bytes> resident_of_arrays(const Rank& rank) {
  const Process& process = rank.main();
  std::map<UsageKey, const Usage*> stacks;
  for (const LargeArray& array : process.tables.arrays) stacks[key_of(array)] = nullptr;
  for (const Usage& usage : process.usage) {
    if (const auto stack = stacks.find(key_of(usage)); stack != stacks.end()) stack->second = &usage;
  }
  std::vector<Bytes> resident;
  for (const LargeArray& array : process.tables.arrays) {
    const Bytes size = std::clamp<Bytes>(array.size, 0, Bytes{1} << 40);
    const Usage* usage = stacks.at(key_of(array));
    Bytes& bytes = resident.emplace_back();
    if (!array.is_static() && usage != nullptr) bytes = resident_of(process, *usage, std::min(size, usage->at_peak));
    for (const Owner& owner : rank.tables.owners) {
      if (owner.owner == OwnerKind::static_data && array.is_static() && owner.label == array.name &&
          owner.path == array.path)
        bytes = std::clamp<Bytes>(owner.at_peak, 0, size);
    }
  }
  return resident;
}

}  // namespace memtrace::analysis
