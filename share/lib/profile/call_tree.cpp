#include "share/lib/profile/call_tree.h"

#include <algorithm>
#include <bit>

namespace memtrace {
namespace {

template <typename Index, typename Items>
auto intern(Index& index, const typename Index::key_type& key, Items& items, const typename Items::value_type& item) {
  const auto [entry, is_new] = index.try_emplace(key, static_cast<typename Index::mapped_type>(items.size()));
  if (is_new) items.push_back(item);
  return entry->second;
}

}  // namespace

CallTree::CallTree() { frames_.push_back({kRootFrame, add_location({kNoModule, 0})}); }

ModuleIndex CallTree::add_module(const Module& module) { return intern(module_index_, module.id, modules_, module); }

LocationId CallTree::add_location(const Location& location) {
  return intern(location_index_, location, locations_, location);
}

FrameId& CallTree::place_of(const Frame& frame) {
  constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  const std::uint64_t key = std::uint64_t{index_of(frame.location)} << 32 | index_of(frame.parent);
  for (std::size_t at = key * kGoldenRatio >> (64 - std::countr_zero(frame_index_.size()));; ++at) {
    FrameId& place = frame_index_[at & (frame_index_.size() - 1)];
    if (place == kRootFrame || (frames_[place].parent == frame.parent && frames_[place].location == frame.location))
      return place;
  }
}

FrameId CallTree::add_frame(FrameId parent, LocationId location) {
  if (2 * frames_.size() > frame_index_.size()) {
    frame_index_.assign(std::bit_ceil(2 * frames_.size() + 1), kRootFrame);
    for (FrameId id{1}; id < frames_.end_id(); ++id) place_of(frames_[id]) = id;
  }
  FrameId& place = place_of({parent, location});
  if (place == kRootFrame) {
    place = frames_.end_id();
    frames_.push_back({parent, location});
  }
  return place;
}

void TreeImport::add_frame(CallTree& tree, FrameId parent, ModuleIndex module, std::uint64_t address) {
  const ModuleIndex ours = module == kNoModule || module == kCutHere ? module : modules_.at(module);
  const FrameId parent_frame = frame(parent);
  const Location location{ours, address};
  // Ranks mostly meet their frames in the same order, and this spares two hash lookups.
  const FrameId likely{index_of(frames_.back()) + 1};
  const bool is_next = likely < tree.frames().end_id() && tree.frames()[likely].parent == parent_frame &&
                       tree.locations()[tree.frames()[likely].location] == location;
  frames_.push_back(is_next ? likely : tree.add_frame(parent_frame, tree.add_location(location)));
}

FrameId TreeExport::frame(FrameId ours) {
  numbers_.resize(tree_.frames().size());
  const std::size_t first = frames_.size();
  for (FrameId each = ours; each != kRootFrame && numbers_[each] == kRootFrame; each = tree_.frames()[each].parent)
    frames_.push_back(each);
  std::reverse(frames_.begin() + static_cast<std::ptrdiff_t>(first), frames_.end());
  for (std::size_t number = first; number < frames_.size(); ++number)
    numbers_[frames_[number]] = static_cast<FrameId>(number);
  return numbers_[ours];
}

}  // namespace memtrace
