#include "aggregator/analysis/leaks/resident_growth.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "aggregator/analysis/leaks/causes.h"
#include "aggregator/analysis/leaks/owner_curves.h"

namespace memtrace::analysis {
namespace {

constexpr double kLeastMeasured = 4 << 20;
// For what is left once the recorded blocks are taken off.
constexpr double kLeastLeftOver = 8 << 20;
constexpr double kUnreadOverAsked = 4;  // tiny blocks take several times their size
constexpr std::ptrdiff_t kLongestFall = kCells / 16;
constexpr int kLeastRises = 3;
constexpr double kLargestRise = 0.8;  // of them all

struct OwnerGrowth {
  std::optional<NamedOwner> owner;  // null if the readings do not tell
  double per_s;
  double held;
  bool is_sure;
  Grounds grounds;
};

void add_asked(const Process& process, MemoryKind kind, const Timeline& timeline, Curve& sum) {
  const auto total = process.series.find({Subject::total, kind});
  if (total != process.series.end())
    std::ranges::transform(sum, timeline.curve_of(total->second), sum.begin(), std::plus());
}

Curve highest_so_far(Curve curve) {
  for (std::size_t cell = 1; cell < curve.size(); ++cell) curve[cell] = std::max(curve[cell], curve[cell - 1]);
  return curve;
}

// The kernel takes a while to give pages back, so a last fall that one call began may span several readings.
void make_last_fall_one_step(Curve& curve) {
  const auto highest = std::max_element(curve.rbegin(), curve.rend()).base();
  const double top = highest[-1];
  const double end = curve.back();
  const auto falls = std::find_if(highest, curve.end(), [&](double level) { return top - level > (top - end) / 50; });
  const auto ends = std::find_if(falls, curve.end(), [&](double level) { return level - end <= (top - end) / 50; });
  if (ends - falls <= kLongestFall) std::fill(falls, ends, end);
}

class RankGrowth {
 public:
  RankGrowth(const Rank& rank, const Sites& sites, const LeakCriteria& criteria, double until_s)
      : rank_(rank),
        threshold_(static_cast<double>(criteria.threshold.value_or(0))),
        until_s_(until_s),
        timeline_(rank, rank.main(), until_s),
        curves_(owner_curves(rank, sites)) {}

  [[nodiscard]] std::vector<OwnerGrowth> find() const {
    std::vector<OwnerGrowth> found;
    for (const OwnerCurve& curve : curves_) {
      if (timeline_.length_s() < LeakCriteria::kShortestS) break;
      if (auto growth = judge(curve)) found.push_back(*growth);
    }
    for (const auto& [id, process] : rank_.processes) {
      if (!found.empty()) break;
      if (auto growth = judge_unread(process)) found.push_back(*growth);
    }
    return found;
  }

 private:
  [[nodiscard]] std::optional<OwnerGrowth> judge(const OwnerCurve& owner) const {
    const OwnerKind kind = owner.owner.kind;
    const bool is_left_over = kind == OwnerKind::allocator || kind == OwnerKind::unknown;
    Curve curve = timeline_.curve_of(owner.along(rank_.tree_pss));
    make_last_fall_one_step(curve);
    Curve heap(kCells);
    double error = 0;
    for (const auto& [id, process] : rank_.processes) {
      if (!is_left_over) break;
      add_asked(process, MemoryKind::heap, timeline_, heap);
      error = std::hypot(error, static_cast<double>(peak_of(process, MemoryKind::heap).error));
    }
    // What the allocator keeps of a heap that was once larger is no growth.
    const Curve highest = highest_so_far(heap);
    const Curve held = curve;
    for (std::size_t cell = 0; cell < kCells; ++cell)
      curve[cell] = std::max(0.0, curve[cell] + heap[cell] - highest[cell]);

    const double floor = std::max(threshold_, is_left_over ? kLeastLeftOver : kLeastMeasured);
    const auto growth = find_growth(curve, {.cell_s = timeline_.cell_s(), .floor = floor, .error = error});
    if (!growth || !was_read_rising(owner, *growth) || growth->rise < growth->change_in(highest) / 2)
      return std::nullopt;
    // Otherwise the pages only changed hands.
    if (growth->change_in(timeline_.curve_of(rank_.tree_pss)) < growth->rise / 2) return std::nullopt;
    return OwnerGrowth{owner.owner, growth->per_s, held[growth->last], growth->is_sure,
                       timeline_.grounds_of(*growth, curve)};
  }

  // One step between two readings takes on the shape of whatever else grows then, so the readings must show it too.
  // A site that asks for more as it grows is judged by what it asks for.
  [[nodiscard]] bool was_read_rising(const OwnerCurve& owner, const Growth& growth) const {
    const double from_s = timeline_.from_s() + static_cast<double>(growth.first) * timeline_.cell_s();
    int rises = 0;
    double sum = 0;
    double largest = 0;
    double asked = 0;
    for (auto to = owner.readings.begin() + 1; to < owner.readings.end(); ++to) {
      const auto rise = static_cast<double>(to->resident - to[-1].resident);
      if (to->time_s <= from_s || rise <= 0) continue;
      rises += rise > growth.rise / 50 ? 1 : 0;
      sum += rise;
      largest = std::max(largest, rise);
      if (to[-1].time_s >= from_s) asked += static_cast<double>(to->requested - to[-1].requested);
    }
    return rises >= kLeastRises && largest <= kLargestRise * sum && asked < sum / 4;
  }

  // For a process that is too large to have its owners read often: anonymous memory beyond all that it asked for.
  [[nodiscard]] std::optional<OwnerGrowth> judge_unread(const Process& process) const {
    const Timeline timeline(rank_, process, until_s_);
    const auto resident = process.series.find({Subject::anonymous});
    if (resident == process.series.end() || timeline.length_s() < LeakCriteria::kShortestS) return std::nullopt;
    Curve asked(kCells);
    for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::mapped, MemoryKind::pinned, MemoryKind::managed})
      add_asked(process, kind, timeline, asked);
    asked = highest_so_far(asked);
    Curve excess = timeline.curve_of(resident->second);
    for (std::size_t cell = 0; cell < kCells; ++cell) excess[cell] = std::max(0.0, excess[cell] - asked[cell]);
    const auto growth = find_growth(
        excess, {.cell_s = timeline.cell_s(),
                 .floor = std::max(kLeastLeftOver, threshold_) + static_cast<double>(process.facts.own_bytes),
                 .error = static_cast<double>(peak_of(process, MemoryKind::heap).error)});
    if (!growth || growth->rise < kUnreadOverAsked * growth->change_in(asked)) return std::nullopt;

    OwnerGrowth found{std::nullopt, growth->per_s, excess[growth->last], false, timeline.grounds_of(*growth, excess)};
    for (const OwnerCurve& curve : curves_) {
      if (growth->change_in(timeline.curve_of(curve.along(rank_.tree_pss))) > growth->rise / 2)
        found.owner = curve.owner;
    }
    return found;
  }

  const Rank& rank_;
  double threshold_;
  double until_s_;
  Timeline timeline_;
  std::vector<OwnerCurve> curves_;
};

std::string note_for(const Rank& rank, const std::optional<NamedOwner>& owner) {
  const bool is_known = owner && owner->kind != OwnerKind::unknown;
  if (!is_known && !rank.main().facts.has_ledger)
    return "the program is static or setuid, so none of its allocations is seen. Link it dynamically";
  if (!is_known && (!rank.tables.pauses.empty() || rank.main().facts.baseline > 0))
    return "pages outside all that was recorded. Record the run from its start, with no pause";
  return owner ? note_on(*owner)
               : "its owners were read too seldom to tell which grows. Run longer, or at a smaller size";
}

Leak join_ranks(const Job& job, const std::map<int, OwnerGrowth>& ranks, const std::vector<int>& judged) {
  Leak leak;
  std::set<std::string> hosts;
  double most = -1;
  for (const auto& [number, growth] : ranks) {
    const Rank& rank = job.ranks.at(number);
    leak.ranks.push_back(number);
    leak.rates.push_back(growth.per_s);
    hosts.insert(rank.host);
    leak.is_sure |= growth.is_sure;
    leak.live.value += std::llround(growth.held);
    if (growth.held <= most) continue;
    most = growth.held;
    leak.owner = growth.owner;
    leak.grounds = growth.grounds;
    leak.note = note_for(rank, growth.owner);
  }
  leak.hosts.assign(hosts.begin(), hosts.end());
  leak.pattern = pattern_of(job, leak.ranks, judged);
  leak.bytes_per_s = median(leak.rates);
  if (leak.owner && leak.owner->place) leak.stack = name_stack(job, leak.owner->place->heaviest_stack);
  return leak;
}

}  // namespace

void add_resident_growth(const Job& job, const Sites& sites, const LeakCriteria& criteria,
                         const std::vector<int>& judged, double until_s, Leaks& leaks) {
  std::set<std::pair<std::optional<std::size_t>, int>> leaking;
  for (const Leak& leak : leaks.found) {
    for (const int rank : leak.ranks) leaking.emplace(leak.site, rank);
  }
  std::map<std::optional<NamedOwner::Key>, std::map<int, OwnerGrowth>> by_owner;
  for (const int number : judged) {
    for (const OwnerGrowth& growth : RankGrowth(job.ranks.at(number), sites, criteria, until_s).find()) {
      const std::optional<NamedOwner>& owner = growth.owner;
      if (owner && owner->kind == OwnerKind::site && leaking.contains({owner->site, number})) continue;
      by_owner[owner ? std::optional(owner->key()) : std::nullopt].emplace(number, growth);
    }
  }
  for (const auto& [key, ranks] : by_owner) {
    Leak leak = join_ranks(job, ranks, judged);
    std::vector<NamedFrame> names = leak.stack.frames;
    if (leak.owner) names.push_back({.function = leak.owner->label, .file = {}, .module_path = leak.owner->path});
    const bool is_suppressed = criteria.suppressions.cover(names);
    leaks.suppressed += is_suppressed ? 1 : 0;
    if (!is_suppressed) leaks.found.push_back(std::move(leak));
  }
}

}  // namespace memtrace::analysis
