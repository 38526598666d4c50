// The call tree of the page. What does not fit a budget is summed, never dropped, so every total is whole.
#include <cmath>
#include <set>

#include "aggregator/analysis/leaks/thresholds.h"
#include "aggregator/analysis/sites/call_paths.h"
#include "launcher/html/page_data.h"
#include "launcher/views/phrases.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kTreeFrames = 60'000;
constexpr std::size_t kTreeLines = 15'000;
constexpr std::size_t kSharedRows = 160'000;  // of all ranks alike
constexpr std::size_t kNotableRows = 40'000;  // more, for the notable ranks
constexpr std::size_t kRankHistories = 6000;
constexpr std::size_t kJobHistories = 1000;
constexpr std::size_t kHistoryCells = 64;

struct Row {
  Bytes at_peak = 0;
  Bytes live = 0;
  double allocations = 0;

  void operator+=(const Row& other) {
    at_peak += other.at_peak;
    live += other.live;
    allocations += other.allocations;
  }
};
// At each edge of the cells, and then before the teardown.
using Levels = std::array<Bytes, kHistoryCells + 2>;

Bytes weight(const Row& row) { return std::max(row.at_peak, row.live); }
Bytes weight(const Levels& levels) { return std::ranges::max(levels) - std::ranges::min(levels); }
void add_to(Row& sum, const Row& row) { sum += row; }
void add_to(Levels& sum, const Levels& levels) { std::ranges::transform(sum, levels, sum.begin(), std::plus()); }

// Numbers the stacks that the page names. The first few stand for the smaller stacks of each kind.
class PageTree {
 public:
  PageTree(const Report& report, std::size_t coarseness) : report_(report), paths_(report.job) {
    for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) add_stack({kRootFrame, static_cast<MemoryKind>(kind)});
    for (const auto& [rank, key] : heaviest_first()) {
      if (frames_.size() >= kTreeFrames / coarseness || paths_.lines().size() >= kTreeLines / coarseness) break;
      if (key.stack != kRootFrame) add_stack(key);
    }
  }

  [[nodiscard]] std::size_t number(const UsageKey& key) const {
    const auto found = numbers_.find(key);
    return found == numbers_.end() ? kind_of(key) : found->second;
  }

  // Sums all but the `room` heaviest into the smaller stacks of their kinds.
  template <typename Value>
  void shorten(std::map<std::size_t, Value>& values, std::size_t room) const {
    std::vector<std::pair<Bytes, std::size_t>> order;
    for (const auto& [stack, value] : values) {
      if (stack >= kMemoryKinds) order.emplace_back(weight(value) * scale_of(keys_[stack]), stack);
    }
    std::ranges::sort(order, std::greater());
    for (const auto& [heaviness, stack] : std::span(order).subspan(std::min(room, order.size()))) {
      add_to(values[kind_of(keys_[stack])], values[stack]);
      values.erase(stack);
    }
  }

  void describe(Json& data) const {
    Json lines = Json::array();
    for (const analysis::NamedFrame& line : paths_.lines())
      lines.push_back(Json::array({shown(line.label()), place_phrase(line)}));
    data["lines"] = std::move(lines);
    data["frames"] = frames_;
    data["stacks"] = stacks_;
    data["kinds"] = kMemoryKindNames;
  }

 private:
  // Memory that is pinned where it lies goes with the pools' blocks, so that it is not added twice.
  [[nodiscard]] std::size_t kind_of(const UsageKey& key) const {
    const auto site = key.stack == kRootFrame ? std::nullopt : report_.sites.id_of(key.stack, key.kind);
    return index_of(site && report_.sites[*site].is_inside_other ? MemoryKind::pool : key.kind);
  }

  // A leak may be small yet, and is what the reader looks for.
  [[nodiscard]] Bytes scale_of(const UsageKey& key) const {
    constexpr Bytes kLeakWeight = 256;
    const auto site = report_.sites.id_of(key.stack, key.kind);
    return (site && leaking_.contains(*site) ? kLeakWeight : 1) * (counts_objects(key.kind) ? kBytesPerObject : 1);
  }

  std::vector<std::pair<double, UsageKey>> heaviest_first() {
    for (const analysis::Leak& leak : report_.leaks.found) {
      if (leak.site) leaking_.insert(*leak.site);
    }
    std::map<UsageKey, double> weights;
    for (const auto& [number, rank] : report_.job.ranks) {
      for (const auto& [id, process] : rank.processes) {
        for (const Usage& usage : process.usage)
          weights[{usage.stack, usage.kind}] +=
              static_cast<double>(std::max(usage.at_peak, usage.live)) + usage.allocations;
        for (const auto& [key, history] : process.series) {
          if (analysis::is_part_of_total(key.subject) && !history.samples.empty())
            weights[{key.stack, key.kind}] +=
                static_cast<double>(std::ranges::max(history.samples, {}, &Sample::max).max);
        }
      }
    }
    std::vector<std::pair<double, UsageKey>> order;
    order.reserve(weights.size());
    for (const auto& [key, sum] : weights) order.emplace_back(sum * static_cast<double>(scale_of(key)), key);
    std::ranges::sort(order, std::greater());
    return order;
  }

  void add_stack(const UsageKey& key) {
    std::int64_t frame = -1;
    const std::vector<analysis::CallPaths::Line>& path = paths_.of(key.stack);
    for (std::size_t depth = path.size(); depth-- > 0;) {
      const auto [entry, is_new] = frame_numbers_.try_emplace({frame, path[depth]}, frames_.size());
      if (is_new) frames_.push_back({frame, path[depth]});
      frame = entry->second;
    }
    const auto site = key.stack == kRootFrame ? std::nullopt : report_.sites.id_of(key.stack, key.kind);
    numbers_[key] = keys_.size();
    keys_.push_back(key);
    stacks_.push_back({frame, static_cast<std::int64_t>(kind_of(key)), site ? static_cast<std::int64_t>(*site) : -1});
  }

  const Report& report_;
  analysis::CallPaths paths_;
  std::set<std::size_t> leaking_;
  std::map<UsageKey, std::size_t> numbers_;
  std::vector<UsageKey> keys_;
  std::map<std::array<std::int64_t, 2>, std::int64_t> frame_numbers_;
  std::vector<std::array<std::int64_t, 2>> frames_;
  std::vector<std::array<std::int64_t, 3>> stacks_;
};

std::map<std::size_t, Row> rows_of(const Rank& rank, const PageTree& tree) {
  std::map<std::size_t, Row> rows;
  for (const auto& [id, process] : rank.shown().processes) {
    for (const Usage& usage : process.usage) {
      if (usage.allocations > 0)
        rows[tree.number({usage.stack, usage.kind})] += {usage.at_peak, usage.live, usage.allocations};
    }
  }
  return rows;
}

// Lowers `first_teardown_s` to when the rank's began.
std::map<std::size_t, Levels> levels_of(const Rank& rank, const PageTree& tree, const analysis::Grid& grid,
                                        double& first_teardown_s) {
  const double end_s = first_teardown_s;
  const double earliest_s =
      end_s * (1 - static_cast<double>(analysis::kThresholds.longest_teardown) / analysis::kCells);
  std::map<std::size_t, Levels> levels;
  for (const auto& [id, process] : rank.shown().processes) {
    std::array<double, kMemoryKinds> teardown_s;
    teardown_s.fill(end_s);
    for (const auto& [key, history] : process.series) {
      if (key.subject != Subject::total || process.facts.end_s < earliest_s) continue;
      teardown_s[index_of(key.kind)] =
          analysis::before_teardown_s(history, earliest_s, std::min<double>(end_s, process.facts.end_s));
    }
    first_teardown_s = std::min(first_teardown_s, std::ranges::min(teardown_s));
    for (const auto& [key, history] : process.series) {
      if (!analysis::is_part_of_total(key.subject)) continue;
      Levels& sum = levels[tree.number({key.stack, key.kind})];
      for (std::size_t edge = 0; edge <= grid.cells; ++edge)
        sum[edge] += analysis::level_at(rank, process, history, grid.edge_s(edge));
      sum.back() += analysis::level_at(rank, process, history, teardown_s[index_of(key.kind)]);
    }
  }
  return levels;
}

Json flat(const std::map<std::size_t, Row>& rows) {
  std::vector<std::int64_t> numbers;
  for (const auto& [stack, row] : rows)
    numbers.insert(numbers.end(),
                   {static_cast<std::int64_t>(stack), row.at_peak, row.live, std::llround(row.allocations)});
  return numbers;
}

Json flat(const std::map<std::size_t, Levels>& levels) {
  Json list = Json::array();
  for (const auto& [stack, each] : levels) list.push_back(Json::array({stack, curve({each.begin(), each.end()})}));
  return list;
}

// Whether that many are left, in which case it takes them.
bool take(std::size_t& budget, std::size_t wanted) {
  if (wanted > budget) return false;
  budget -= wanted;
  return true;
}

}  // namespace

void add_stacks(Json& data, const Report& report, const std::vector<int>& notable, std::size_t coarseness) {
  const PageTree tree(report, coarseness);
  const analysis::Grid grid{report.overview.duration_s, kHistoryCells};
  tree.describe(data);

  std::map<int, Json*> waiting;
  for (Json& rank : data["ranks"]) waiting[rank["rank"]] = &rank;
  const std::size_t ranks = std::max<std::size_t>(waiting.size(), 1);
  const std::size_t share = kSharedRows / coarseness / ranks;
  std::size_t spare_rows = kNotableRows / coarseness;
  std::size_t spare_histories = kRankHistories / coarseness;
  std::map<std::size_t, Row> all_rows;
  std::map<std::size_t, Levels> all_levels;
  double first_teardown_s = judged_time(report).second;
  for (const int number : notable) {
    const auto entry = waiting.extract(number);
    if (!entry) continue;
    Json& object = *entry.mapped();
    auto rows = rows_of(report.job.ranks.at(number), tree);
    double teardown_s = judged_time(report).second;
    const auto levels = levels_of(report.job.ranks.at(number), tree, grid, teardown_s);
    first_teardown_s = std::min(first_teardown_s, teardown_s);
    for (const auto& [stack, row] : rows) all_rows[stack] += row;
    for (const auto& [stack, each] : levels) add_to(all_levels[stack], each);

    const bool is_whole = rows.size() <= share || take(spare_rows, rows.size() - share);
    if (!is_whole) tree.shorten(rows, share);
    object["is_whole"] = is_whole;
    object["rows"] = flat(rows);
    object["history"] = take(spare_histories, levels.size()) ? flat(levels) : Json();
    if (!object["history"].is_null()) object["teardown_s"] = teardown_s;
  }
  tree.shorten(all_levels, kJobHistories / coarseness);
  data["all"] = {
      {"is_whole", true}, {"rows", flat(all_rows)}, {"history", flat(all_levels)}, {"teardown_s", first_teardown_s}};
}

}  // namespace memtrace::cli::page
