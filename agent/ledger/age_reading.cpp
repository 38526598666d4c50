#include "agent/ledger/age_reading.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr double kReadingsInLife = 100;
constexpr double kLongestWaitS = 5;
constexpr Bytes kLeastListed = 128 << 10;
constexpr double kFreedBelow = 0.9;  // of the highest count
constexpr double kRememberedPartOfLife = 1.0 / 3;
constexpr std::size_t kRowsPerSeries = 3;

Bytes weighed(Bytes amount, MemoryKind kind) { return amount * (counts_objects(kind) ? kBytesPerObject : 1); }

Bytes weight_of(const Census& census) { return weighed(census.surviving, census.rows.front().kind); }

// The largest, as far as there is room.
std::vector<Survivors> rows_of(std::vector<Census> listed, std::size_t room) {
  std::ranges::stable_sort(listed, std::greater(), [](const Census& census) { return weight_of(census); });
  std::vector<Survivors> rows;
  for (const Census& census : listed) {
    if (rows.size() < room) rows.insert(rows.end(), census.rows.begin(), census.rows.end());
  }
  return rows;
}

}  // namespace

void AgeReading::read(const LedgerReader& ledger, ProcessRecord& record, double now_s, bool is_hurried) {
  const std::uint32_t count = ledger.count_of<layout::Ages>();
  if (count == 0 || (now_s < next_s_ && !is_hurried)) return;
  if (count > layout::kMaxAgedStacks) refuse_ledger();
  const double origin_s = seconds(ledger.header().started_ns);
  next_s_ = now_s + std::min((now_s - origin_s) / kReadingsInLife, kLongestWaitS);
  highest_.resize(count);

  std::vector<Census> listed;
  std::vector<std::pair<Bytes, Lifetime>> lifetimes;
  ledger.read_records<layout::Ages>(0, count, [&](std::uint32_t index, const layout::Ages& ages) {
    const auto row = ledger.row_of(ages.stack);
    if (!row) return;
    const Usage& usage = record.usage.at(*row);
    const bool holds_enough = weighed(usage.live, usage.kind) >= kLeastListed;
    const Census census = holds_enough ? take_census(ages, usage, origin_s, now_s) : Census();
    if (census.lifetime_s > 0) lifetimes.push_back({census.held, {usage.stack, usage.kind, census.lifetime_s}});
    Census& highest = highest_[index];
    if (now_s - highest.counted_s > (now_s - origin_s) * kRememberedPartOfLife) highest = {};
    if (census.may_be_growing() && weight_of(census) >= kLeastListed) {
      listed.push_back(census);
      if (census.surviving > highest.surviving) highest = census;
    }
    if (static_cast<double>(census.surviving) >= kFreedBelow * static_cast<double>(highest.surviving)) return;
    const auto allocated_since = static_cast<Bytes>(ledger.header().allocated - ages.allocated_at_free);
    for (Survivors& freed : listed.emplace_back(highest).rows) {
      freed.were_freed = true;
      freed.allocated_since = std::max<Bytes>(allocated_since, 0);
    }
  });

  record.tables.survivors = rows_of(std::move(listed), kRowsPerSeries * record.budget.series);
  if (lifetimes.size() > record.budget.series) {
    std::ranges::stable_sort(lifetimes, std::greater(), &std::pair<Bytes, Lifetime>::first);
    lifetimes.resize(record.budget.series);
  }
  record.tables.lifetimes.clear();
  for (const auto& [held, lifetime] : lifetimes) record.tables.lifetimes.push_back(lifetime);
}

}  // namespace memtrace::agent
