#include "agent/history/climbs.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr Bytes kLeastLevel = 128 << 10;
constexpr Bytes kLeastRise = 512 << 10;
constexpr Bytes kLeastStepOneIn = 256;  // noise sets small records for ever
constexpr std::size_t kMostClimbs = 1024;
constexpr std::size_t kLeastPoints = 4;
constexpr std::size_t kSeriesPerListed = 40;

// A climb ends after a lull of a tenth of the process's life, or this long. A vector that doubles waits longer.
constexpr double kLongestLullS = 120;
constexpr double kLullPerLength = 1.5;
// The ordinary series shows a longer one.
constexpr double kLongestPartOfLife = 1.0 / 3;

Bytes scale_of(const Usage& usage) { return counts_objects(usage.kind) ? kBytesPerObject : 1; }

}  // namespace

void Climbs::follow(ProcessRecord& record, double now_s) {
  const double lull_s = std::min((now_s - record.facts.start_s) / 10, kLongestLullS);
  std::erase_if(climbs_, [&](const auto& entry) {
    const Climb& climb = entry.second;
    return now_s - climb.highest_at_s > std::max(lull_s, kLullPerLength * (climb.highest_at_s - climb.from_s));
  });
  highs_.resize(record.usage.size());
  for (std::size_t slot = 0; slot < highs_.size(); ++slot) {
    const Usage& usage = record.usage[slot];
    if (usage.live - highs_[slot] <= highs_[slot] / kLeastStepOneIn || usage.live < kLeastLevel / scale_of(usage))
      continue;
    highs_[slot] = usage.live;
    if (climbs_.size() < kMostClimbs) climbs_.try_emplace(slot, Climb{now_s, now_s, usage.live});
    if (const auto climb = climbs_.find(slot); climb != climbs_.end()) climb->second.highest_at_s = now_s;
  }
  for (auto& [slot, climb] : climbs_) climb.levels.observe(now_s - climb.from_s, record.usage[slot].live);
  list(record, now_s);
}

void Climbs::list(ProcessRecord& record, double now_s) const {
  std::vector<std::pair<Bytes, std::size_t>> rises;
  for (const auto& [slot, climb] : climbs_) {
    const Bytes rise = (highs_[slot] - climb.base) * scale_of(record.usage[slot]);
    if (rise >= kLeastRise && climb.levels.points().size() >= kLeastPoints &&
        now_s - climb.from_s < (now_s - record.facts.start_s) * kLongestPartOfLife)
      rises.emplace_back(rise, slot);
  }
  std::ranges::sort(rises, std::greater());
  rises.resize(std::min(rises.size(), record.budget.series / kSeriesPerListed + 1));
  record.tables.climbs.clear();
  for (const auto& [rise, slot] : rises) {
    const Usage& usage = record.usage[slot];
    const Climb& climb = climbs_.at(slot);
    for (const Series::Point& point : climb.levels.points())
      record.tables.climbs.push_back(
          {usage.stack, usage.kind, climb.from_s + point.bucket * climb.levels.step_s(), point.min});
  }
}

}  // namespace memtrace::agent
