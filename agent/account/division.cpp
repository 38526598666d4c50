#include "agent/account/division.h"

#include <algorithm>

#include "agent/account/pool_division.h"
#include "runtime/layout/libraries.h"

namespace memtrace::agent {
namespace {

// Less static data than this is not worth reading a symbol table for.
constexpr Bytes kNotableStatic = 512 << 10;

// Of an area that maps a file: the pages that were written to, and so are the process's own.
Bytes written_in(const proc::Area& area) { return std::min(area.pss, area.anonymous); }

Bytes droppable_in(const proc::Area& area) { return area.locked > 0 ? 0 : area.pss - written_in(area); }

class Divider {
 public:
  explicit Divider(const ProcessView& process) : process_(process), areas_(process.areas), left_(areas_.size()) {
    for (std::size_t index = 0; index < areas_.size(); ++index) {
      const proc::Area& area = areas_[index];
      left_[index] = counts_copies(index) ? std::min(area.unshared, area.rss)
                     : is_anonymous(process.roles[index]) && process.kinship == Kinship::parent ? area.rss
                                                                                                : area.pss;
      result_.kin_share += area.pss - left_[index];
      result_.swap += area.swap;
      result_.huge_pages += area.huge;
    }
  }

  Division run() {
    for (const PlacedBlock& block : process_.large) take_block(block);
    for (const PlacedBlock& block : process_.inherited) {
      take_range(block.start, block.end, [&](std::size_t index, Bytes) {
        return counts_copies(index) ? &account()[{OwnerKind::copy_on_write, block.stack, block.kind}] : nullptr;
      });
    }
    for (std::size_t index = 0; index < areas_.size(); ++index) take_static_data(index);
    for (std::size_t index = 0; index < areas_.size(); ++index) take_area(index);
    const Bytes own = std::min({set_apart_, process_.own, pools_.other});
    account()[{OwnerKind::memtrace}].resident += own;
    pools_.other -= own;
    result_.pool = pools_.main_heap + pools_.arenas + pools_.other;
    divide_pools(process_, pools_, account());

    std::erase_if(account(), [](const auto& row) { return row.second.resident == 0 && row.second.requested == 0; });
    for (auto& [key, held] : account()) {
      if (key.owner == OwnerKind::thread_stacks) held.in_use = std::min(held.count, process_.threads - 1);
      if (key.owner == OwnerKind::copy_on_write) held.count = 1;
    }
    for (const auto& [key, blocks] : pools_.large) result_.residency.push_back(blocks.residency);
    return std::move(result_);
  }

 private:
  Account& account() { return result_.account; }

  [[nodiscard]] bool counts_copies(std::size_t index) const {
    return process_.kinship == Kinship::child && is_anonymous(process_.roles[index]);
  }

  // In each area, `owner_in` is told how much of the range is resident, and says who has that, if anyone.
  template <typename OwnerIn>
  void take_range(std::uint64_t first, std::uint64_t last, OwnerIn owner_in) {
    for (auto area = std::ranges::upper_bound(areas_, first, {}, &proc::Area::end);
         area < areas_.end() && area->start < last; ++area) {
      const auto index = static_cast<std::size_t>(area - areas_.begin());
      const Bytes has = counts_copies(index) ? std::min(area->unshared, area->rss) : area->rss;
      if (has == 0 || left_[index] == 0) continue;
      const std::uint64_t start = std::max(area->start, first);
      const std::uint64_t end = std::min(area->end, last);
      // Asking page by page is slow, and the area's own figure often settles it.
      const auto outside = static_cast<Bytes>(area->end - area->start - (end - start));
      const auto absent = static_cast<Bytes>(area->end - area->start) - has;
      const bool settled = std::min(outside, absent) <= static_cast<Bytes>(end - start) / 256;
      const Bytes resident = std::clamp<Bytes>(
          settled ? has - outside
                  : process_.pages_in(start, end, counts_copies(index) ? proc::Pages::unshared : proc::Pages::present),
          0, has);
      Held* held = owner_in(index, resident);
      if (held == nullptr) continue;
      const bool is_whole = is_anonymous(process_.roles[index]) && process_.kinship != Kinship::alone;
      const Bytes share = std::min(
          left_[index], is_whole ? resident : static_cast<Bytes>(static_cast<double>(resident) * area->pss / has));
      left_[index] -= share;
      held->resident += share;
    }
  }

  void take_block(const PlacedBlock& block) {
    Pools::Large& large = pools_.large[key_of(block)];
    const auto size = static_cast<Bytes>(block.end - block.start);
    large.residency = {block.stack, block.kind, large.residency.requested + size, large.residency.resident};
    ++large.blocks;
    OwnerKey key{OwnerKind::site, block.stack, block.kind, {}, {}, block.kind == MemoryKind::shared};
    take_range(block.start, block.end, [&](std::size_t index, Bytes resident) {
      large.residency.resident += resident;
      key.is_shared |= process_.roles[index] == AreaRole::segment;
      return &account()[key];
    });
    account()[key].add({.requested = size, .is_measured = true});
  }

  [[nodiscard]] OwnerKey key_of_static(const proc::Area& file, std::string name) const {
    if (file.path.find("/libmemtrace") != std::string::npos) return {OwnerKind::memtrace};
    const bool is_copy = process_.kinship == Kinship::child;
    return {is_copy ? OwnerKind::copy_on_write : OwnerKind::static_data, kRootFrame, {}, std::move(name), file.path};
  }

  void take_static_data(std::size_t index) {
    const bool is_zeroed = has_zeroed_data(areas_, process_.roles, index);
    const bool is_data = process_.roles[index] == AreaRole::module && areas_[index].permissions[1] == 'w';
    if (!is_zeroed && !is_data) return;
    const proc::Area& area = areas_[index];
    const proc::Area* file = &areas_[is_zeroed ? index - 1 : index];
    const bool is_heap = process_.roles[index] == AreaRole::main_heap;
    const Bytes before = left_[index];
    std::uint64_t end = is_heap ? area.start : area.end;
    if (before >= kNotableStatic) {
      const proc::Area* first = file;
      for (const proc::Area* each = file; first->offset != 0 || (each->offset == 0 && each->path == file->path);
           --each) {
        if (each->path == file->path) first = each;
        if (each == areas_.data()) break;
      }
      const StaticData& data = process_.static_data_of(*file);
      for (const auto& [start, stop, name] : data.variables) {
        take_range(std::max(area.start, first->start + start), std::min(area.end, first->start + stop),
                   [&, &label = name](std::size_t, Bytes) { return &account()[key_of_static(*file, label)]; });
      }
      // The kernel joins a mapping that lies just above it to the same area.
      if (first->start + data.end > area.start) end = std::min(area.end, first->start + data.end);
    }
    if (is_heap) {
      const Bytes named = before - left_[index];
      const Bytes rest =
          std::clamp<Bytes>(process_.pages_in(area.start, end, proc::Pages::present) - named, 0, left_[index]);
      left_[index] -= rest;
      account()[key_of_static(*file, {})].resident += rest;
    }
    if (!is_zeroed || is_heap) return;
    Bytes beyond = 0;
    if (area.end - end >= kNotableStatic / 4) beyond = process_.pages_in(end, area.end, proc::Pages::present);
    for (const PlacedBlock& block : process_.large) {
      if (beyond > 0 && block.start >= end && block.end <= area.end)
        beyond -= process_.pages_in(block.start, block.end, proc::Pages::present);
    }
    beyond = std::clamp<Bytes>(beyond, 0, left_[index]);
    account()[key_of_static(*file, {})].resident += std::exchange(left_[index], beyond) - beyond;
  }

  void take_area(std::size_t index) {
    const proc::Area& area = areas_[index];
    const Bytes left = left_[index];
    const auto give = [&](OwnerKind owner, Bytes bytes, const std::string& path) {
      if (bytes > 0) account()[{owner, kRootFrame, {}, {}, path}].resident += bytes;
    };
    switch (process_.roles[index]) {
      case AreaRole::ours:
        return give(OwnerKind::memtrace, left, {});
      case AreaRole::segment:
        return give(OwnerKind::shared, left, area.path);
      case AreaRole::module:
        give(OwnerKind::static_data, std::min(left, written_in(area)), area.path);
        give(OwnerKind::code, left - std::min(left, written_in(area)), area.path);
        if (area.offset == 0) note_allocator(area.path);
        return;
      case AreaRole::data_file:
        give(OwnerKind::file, std::min(left, droppable_in(area)), area.path);
        return give(OwnerKind::code, left - std::min(left, droppable_in(area)), area.path);
      case AreaRole::main_stack:
        account()[{OwnerKind::thread_stacks, kRootFrame, {}, "main"}].resident += left;
        return;
      case AreaRole::thread_stack:
        return take_stack(area, left);
      case AreaRole::main_heap:
        pools_.main_heap += left;
        return;
      case AreaRole::arena:
        pools_.arenas += left;
        ++pools_.arena_count;
        return;
      default:
        pools_.other += left;
        set_apart_ += area.set_apart ? left : 0;
    }
  }

  void take_stack(const proc::Area& area, Bytes left) {
    const auto above = process_.started_threads.lower_bound(area.end);
    const bool is_known = above != process_.started_threads.begin() && std::prev(above)->first >= area.start;
    if (left == 0 && !is_known) return;
    account()[{OwnerKind::thread_stacks, is_known ? std::prev(above)->second : kRootFrame, MemoryKind::mapped}].add(
        {.resident = left, .count = 1});
  }

  void note_allocator(const std::string& path) {
    for (const std::string_view name : layout::kAllocatorLibraries) {
      if (std::string_view(path).substr(path.rfind('/') + 1).starts_with(name)) pools_.allocator = name;
    }
  }

  const ProcessView& process_;
  const std::vector<proc::Area>& areas_;
  std::vector<Bytes> left_;  // of each area, with no owner yet
  Pools pools_;
  Bytes set_apart_ = 0;
  Division result_;
};

}  // namespace

Division divide(const ProcessView& process) { return Divider(process).run(); }

proc::PageTotals totals_of(const std::vector<proc::Area>& areas, const std::vector<AreaRole>& roles) {
  proc::PageTotals totals{.file_pss = 0, .segment_pss = 0, .droppable_pss = 0};
  for (std::size_t index = 0; index < areas.size(); ++index) {
    const proc::Area& area = areas[index];
    totals.pss += area.pss;
    totals.rss += area.rss;
    totals.anonymous += area.anonymous;
    totals.unshared += area.unshared;
    if (is_anonymous(roles[index])) continue;
    const bool is_segment =
        roles[index] == AreaRole::segment || area.path.find(layout::kLedgerSuffix) != std::string::npos;
    *(is_segment ? totals.segment_pss : totals.file_pss) += area.pss - written_in(area);
    if (roles[index] == AreaRole::data_file) *totals.droppable_pss += droppable_in(area);
  }
  return totals;
}

}  // namespace memtrace::agent
