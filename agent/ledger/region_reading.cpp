#include "agent/ledger/region_reading.h"

#include <algorithm>
#include <cmath>

namespace memtrace::agent {
namespace {

// The wait between readings, for each region.
constexpr double kRegionPacingS = 0.0005;
constexpr std::size_t kStacksPerRegion = 4;  // of a rank's budget

Bytes sane_change(Bytes bytes) {
  if (bytes == INT64_MIN) refuse_ledger();
  sane_level(std::abs(bytes));
  return bytes;
}

// It is a difference, so it is negative where more sampled blocks were freed than made.
double sane_variance(double variance) {
  if (!std::isfinite(variance)) refuse_ledger();
  return std::abs(variance) < 1 ? 0 : std::abs(variance);
}

std::string path_of(const layout::Region& region, const std::vector<Region>& earlier) {
  std::string name(text_in(region.name));
  std::ranges::replace(name, Region::kSeparator, ' ');
  if (region.parent == 0) return name;
  const std::string& outer = earlier.at(region.parent - 1).path;
  if (std::ranges::count(outer, Region::kSeparator) >= layout::kMaxRegionDepth) refuse_ledger();
  return outer + Region::kSeparator + name;
}

Region row_of(const layout::Region& region, const std::vector<Region>& earlier) {
  const auto sum = [&](KindFacts::Home home) { return region.sums[static_cast<std::size_t>(home)]; };
  const layout::RegionSum host = sum(KindFacts::Home::host);
  const layout::RegionSum device = sum(KindFacts::Home::device);
  const layout::RegionSum pool = sum(KindFacts::Home::other_kind);
  return {.path = path_of(region, earlier),
          .calls = sane_level(region.calls),
          .open = std::max<std::int64_t>(0, region.calls - sane_level(region.ends)),
          .peak = sane_level(host.peak),
          .peak_variance = sane_variance(host.peak_variance),
          .net = sane_change(host.net),
          .net_variance = sane_variance(host.net_variance),
          .device_peak = sane_level(device.peak),
          .device_net = sane_change(device.net),
          .pool_peak = sane_level(pool.peak),
          .pool_net = sane_change(pool.net)};
}

FrameworkCache row_of(const layout::Cache& cache) {
  return {.framework = std::string(text_in(cache.framework)),
          .space = std::string(text_in(cache.space)),
          .allocated = sane_level(cache.now.allocated),
          .reserved = sane_level(cache.now.reserved),
          .peak_allocated = sane_level(cache.most.allocated),
          .peak_reserved = sane_level(cache.most.reserved),
          .refusals = sane_level(cache.refusals),
          .refused_s = cache.refusals == 0 ? std::nullopt : std::optional<Moment>(seconds(cache.refused_ns)),
          .refused_size = std::max<Bytes>(0, cache.refused_size),
          .refused_allocated = sane_level(cache.at_refusal.allocated),
          .refused_reserved = sane_level(cache.at_refusal.reserved)};
}

// One whose stack is newer than the record's usage waits for the next reading.
void read_peak_calls(const LedgerReader& ledger, ProcessRecord& record) {
  std::vector<PeakCall>& calls = record.tables.peak_calls;
  for (std::size_t index = 0; index < kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    const layout::PeakCall& call = ledger.header().totals[index].call;
    auto known = std::ranges::find(calls, kind, &PeakCall::kind);
    if (call.peak == 0 || counts_objects(kind) || (known != calls.end() && known->time_s == seconds(call.at_ns)))
      continue;
    const auto row = ledger.row_of(call.stack);
    if (!row) continue;
    if (known == calls.end()) known = calls.emplace(known);
    *known = {record.usage[*row].stack, kind, seconds(call.at_ns)};
  }
}

}  // namespace

void RegionReading::read_regions(const LedgerReader& ledger, ProcessRecord& record, double now_s) {
  const auto count = static_cast<std::uint32_t>(
      std::min<std::size_t>(ledger.count_of<layout::Region>(), record.budget.stacks / kStacksPerRegion));
  std::vector<Region> rows;
  std::vector<RegionBands::Calls> calls;
  const auto moment = [&](std::int64_t ns) { return std::clamp<double>(seconds(ns), record.facts.start_s, now_s); };
  ledger.read_records<layout::Region>(0, count, [&](std::uint32_t, const layout::Region& region) {
    const Region& row = rows.emplace_back(row_of(region, rows));
    calls.push_back(
        {row.calls, row.open > 0, moment(region.first_ns), moment(region.began_ns), moment(region.ended_ns)});
  });
  if (rows.size() < record.tables.regions.size()) refuse_ledger();
  record.tables.regions = std::move(rows);
  bands_.follow(calls, now_s, static_cast<std::size_t>(record.budget.buckets) * 2, record.tables.region_bands);
  next_s_ = now_s + count * kRegionPacingS;
}

void RegionReading::read(const LedgerReader& ledger, ProcessRecord& record, double now_s, bool settled) {
  read_peak_calls(ledger, record);
  if (!settled && now_s < next_s_) return;
  if (ledger.count_of<layout::Region>() != 0)
    read_regions(ledger, record, std::max<double>(now_s, record.facts.start_s));
  if (ledger.count_of<layout::Cache>() == 0) return;
  std::vector<FrameworkCache> caches;
  for (const layout::Cache& cache : ledger.records_of<layout::Cache>()) caches.push_back(row_of(cache));
  record.tables.framework_caches = std::move(caches);
}

}  // namespace memtrace::agent
