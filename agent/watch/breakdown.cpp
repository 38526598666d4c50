#include "agent/watch/breakdown.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/layout/ledger_layout.h"

namespace memtrace::agent {
namespace {

constexpr std::uint64_t kLargestGuard = 1 << 20;
constexpr std::size_t kMaxResidencies = 32;

bool is_ours(std::string_view path) {
  return path.find(layout::kLedgerSuffix) != std::string_view::npos ||
         path.find("/libmemtrace") != std::string_view::npos;
}

bool is_shared_memory(const proc::Area& area) {
  const std::string_view path = area.path;
  return area.permissions[3] == 's' &&
         (path.starts_with("/dev/shm/") || path.starts_with("/dev/zero") || path.starts_with("/SYSV") ||
          path.starts_with("/memfd:") || path.starts_with("[anon_shmem"));
}

class Divider {
 public:
  Divider(const std::vector<proc::Area>& areas, const LedgerView& ledger)
      : areas_(areas), ledger_(ledger), unexplained_(areas.size()) {
    for (std::size_t index = 0; index < areas.size(); ++index) {
      unexplained_[index] = areas[index].pss;
      if (areas[index].permissions[2] == 'x') code_files_.insert(areas[index].path);
    }
  }

  void take_block(const PlacedBlock& block, const std::function<Bytes(std::uint64_t, std::uint64_t)>& resident_in) {
    Residency& entry = residency_[{block.stack, block.kind}];
    entry = {block.stack, block.kind, entry.requested + static_cast<Bytes>(block.end - block.start), entry.resident};
    (block.kind == MemoryKind::heap ? large_heap_ : large_mapped_) +=
        block.kind == MemoryKind::shared ? 0 : block.end - block.start;
    for (auto area = std::ranges::upper_bound(areas_, block.start, {}, &proc::Area::end);
         area != areas_.end() && area->start < block.end; ++area) {
      if (area->rss == 0) continue;
      const std::uint64_t start = std::max(area->start, block.start);
      const std::uint64_t end = std::min(area->end, block.end);
      // Asking page by page is slow, and the area's own figure often settles it.
      const auto outside = static_cast<Bytes>(area->end - area->start - (end - start));
      const auto untouched = static_cast<Bytes>(area->end - area->start) - area->rss;
      const Bytes least = std::max<Bytes>(0, area->rss - outside);
      const bool settled = std::min(outside, untouched) <= static_cast<Bytes>(end - start) / 256;
      const Bytes resident = std::min(area->rss, settled ? least : resident_in(start, end));
      entry.resident += resident;
      Bytes& left = unexplained_[area - areas_.begin()];
      const Bytes share = std::min(left, static_cast<Bytes>(static_cast<double>(resident) * area->pss / area->rss));
      left -= share;
      const bool shared = block.kind == MemoryKind::shared || is_shared_memory(*area);
      (shared ? parts_.shared : block.kind == MemoryKind::heap ? parts_.heap : parts_.mapped) += share;
    }
  }

  Parts finish() {
    for (std::size_t index = 0; index < areas_.size(); ++index) take_area(index);
    const auto take = [this](Bytes& part, Bytes wanted) {
      const Bytes taken = std::clamp<Bytes>(wanted, 0, parts_.allocator);
      part += taken;
      parts_.allocator -= taken;
    };
    take(parts_.own, std::min(set_apart_, ledger_.own));
    take(parts_.heap, ledger_.live_heap - large_heap_);
    take(parts_.mapped, ledger_.live_mapped - large_mapped_);

    Parts parts{parts_, {}};
    for (const auto& [key, entry] : residency_) parts.residency.push_back(entry);
    std::ranges::stable_sort(parts.residency, std::greater(), &Residency::requested);
    parts.residency.resize(std::min(parts.residency.size(), kMaxResidencies));
    return parts;
  }

 private:
  void take_area(std::size_t index) {
    const proc::Area& area = areas_[index];
    const Bytes pss = unexplained_[index];
    parts_.swap += area.swap;
    parts_.huge_pages += area.huge;
    if (is_ours(area.path)) {
      parts_.own += pss;
    } else if (is_shared_memory(area)) {
      parts_.shared += pss;
    } else if (area.path.starts_with('/')) {
      const bool is_data = code_files_.contains(area.path) && area.rss > 0;
      const Bytes data = area.permissions[1] == 'w' ? pss : std::min(pss, area.anonymous);
      parts_.static_data += is_data ? data : 0;
      parts_.files += pss - (is_data ? data : 0);
    } else {
      anonymous_part(index) += pss;
      if (area.set_apart) set_apart_ += pss;
    }
  }

  // An anonymous area is known by its neighbour: zeroed data follows its file's, and a thread's stack its guard.
  Bytes& anonymous_part(std::size_t index) {
    const proc::Area& area = areas_[index];
    if (area.path.starts_with("[stack")) return parts_.stacks;
    if (area.path.starts_with("[v")) return parts_.files;
    if (index == 0 || areas_[index - 1].end != area.start || area.path == "[heap]" || area.set_apart)
      return parts_.allocator;
    const proc::Area& before = areas_[index - 1];
    if (is_ours(before.path) && before.permissions == "rw-p") return parts_.own;
    if (code_files_.contains(before.path) && before.path.starts_with('/') && before.permissions[1] == 'w')
      return parts_.static_data;
    const bool is_guard =
        before.path.empty() && before.permissions == "---p" && before.end - before.start <= kLargestGuard;
    return is_guard ? parts_.stacks : parts_.allocator;
  }

  const std::vector<proc::Area>& areas_;
  const LedgerView& ledger_;
  std::vector<Bytes> unexplained_;  // of each area's PSS
  std::set<std::string_view> code_files_;
  std::map<UsageKey, Residency> residency_;
  Breakdown parts_;
  Bytes large_heap_ = 0;
  Bytes large_mapped_ = 0;
  Bytes set_apart_ = 0;
};

}  // namespace

Parts divide(const std::vector<proc::Area>& areas, const LedgerView& ledger,
             const std::function<Bytes(std::uint64_t, std::uint64_t)>& resident_in) {
  Divider divider(areas, ledger);
  for (const PlacedBlock& block : ledger.large) divider.take_block(block, resident_in);
  return divider.finish();
}

}  // namespace memtrace::agent
