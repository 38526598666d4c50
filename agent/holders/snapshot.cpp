#include "agent/holders/snapshot.h"

namespace memtrace::agent::holders {

Snapshot::Snapshot(const std::vector<proc::Area>& areas) {
  for (const proc::Area& area : areas) {
    if (area.end >= kAddressEnd) continue;
    for (std::size_t stretch = stretch_of(area.start); stretch <= stretch_of(area.end); ++stretch) mapped_.set(stretch);
  }
}

// Most of the pause is spent here, so the loop has no branch.
void Snapshot::add_pointers(const Window& window) {
  std::array<std::uint16_t, kSectionBytes / kWord + 1> places;
  for (Address start = window.start, end = 0; start < window.end; start = end) {
    const Address section = start - start % kSectionBytes;
    end = std::min(window.end, section + kSectionBytes);
    std::size_t count = 0;
    auto place = static_cast<std::uint16_t>((start - section) / kWord);
    for (const Address word : std::span(&window.at(start), (end - start) / kWord)) {
      places[count] = place++;
      count += static_cast<std::size_t>(may_be_mapped(word));
    }
    if (count == 0) continue;
    if (sections_.empty() || sections_.back().start != section) sections_.push_back({section});
    std::pmr::vector<std::uint64_t>& words = sections_.back().words;
    words.resize(words.size() + count);
    std::transform(places.begin(), places.begin() + count, words.end() - static_cast<std::ptrdiff_t>(count),
                   [&](std::uint64_t at) {
                     const Address word = window.at(section + at * kWord);
                     return at << kPlaceShift | (word >= kAddressEnd ? kAddressEnd : 0) | word % kAddressEnd;
                   });
  }
}

void Snapshot::forget_pointers(Span span) {
  for (auto section = sections_.begin() + (first_section(span.start) - sections_.cbegin());
       section != sections_.end() && section->start < span.end; ++section)
    std::erase_if(section->words, [&](std::uint64_t word) { return span.has(unpack(*section, word).at); });
}

Address Snapshot::pointer_at(Address address) const {
  Address found = 0;
  for_each_pointer({address, address + 1}, [&](const Pointer& pointer) {
    if (!pointer.is_tagged && pointer.at == address) found = pointer.to;
  });
  return found;
}

void Snapshot::index_nodes() {
  index_.clear();
  for (std::size_t id = 0; id < nodes.size(); id += kNodesPerIndex) index_.push_back(Address{nodes[id].start});
}

NodeId Snapshot::node_before(Address address) const {
  const std::size_t after = std::ranges::upper_bound(index_, address) - index_.begin();
  if (after == 0) return kNoNode;
  std::size_t low = (after - 1) * kNodesPerIndex;
  for (std::size_t high = std::min(nodes.size(), low + kNodesPerIndex); high - low > 1;) {
    const std::size_t middle = (low + high) / 2;
    (nodes[middle].start <= address ? low : high) = middle;
  }
  return static_cast<NodeId>(low);
}

NodeId Snapshot::node_at(Address address) const {
  const NodeId id = node_before(address);
  return id != kNoNode && address < nodes[id].end() ? id : kNoNode;
}

}  // namespace memtrace::agent::holders
