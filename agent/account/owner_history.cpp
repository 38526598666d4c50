#include "agent/account/owner_history.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr Bytes kLeastKept = 128 << 10;
constexpr std::size_t kMostKept = 64;
constexpr Bytes kLeastRise = 2 << 20;
constexpr std::size_t kMostRisers = 8;

// The growth of small blocks is that of their sites.
bool can_grow(const OwnerKey& key, const Held& held) {
  if (key.owner == OwnerKind::site) return held.is_measured;
  return is_needed(key.owner) && key.owner != OwnerKind::code && key.owner != OwnerKind::before_attach;
}

Owner row_of(const OwnerKey& key, const Held& held) {
  return {key.owner,
          key.owner == OwnerKind::allocator ? held.pinned_by : key.stack,
          key.kind,
          key.label,
          key.owner == OwnerKind::files_in_ram ? held.example : key.path,
          0,
          held.count,
          held.in_use};
}

}  // namespace

void OwnerHistory::add(double time_s, Bytes whole, const Account& account) {
  std::vector<const Account::value_type*> kept;
  for (const auto& row : account) {
    if (row.second.resident >= kLeastKept && can_grow(row.first, row.second)) kept.push_back(&row);
  }
  std::ranges::stable_sort(kept, std::greater(), [](const auto* row) { return row->second.resident; });
  kept.resize(std::min(kept.size(), kMostKept));
  Reading& reading = readings_.emplace_back(Reading{time_s, whole, {}});
  for (const auto* row : kept) reading.account.insert(*row);

  if (readings_.size() > most_readings_) {
    const auto gap = [this](std::size_t index) { return readings_[index + 1].time_s - readings_[index - 1].time_s; };
    std::size_t least = 1;
    for (std::size_t index = 2; index + 1 < readings_.size(); ++index) least = gap(index) < gap(least) ? index : least;
    readings_.erase(readings_.begin() + static_cast<std::ptrdiff_t>(least));
  }

  // By how far each has passed its earlier highs. What a site has asked for meanwhile does not count.
  struct Climb {
    Bytes high = 0;
    Bytes requested = 0;
    Bytes rise = 0;
  };
  std::map<OwnerKey, Climb> climbs;
  for (const Reading& each : readings_) {
    for (const auto& [key, held] : each.account) {
      Climb& climb = climbs[key];
      const Bytes asked = std::max<Bytes>(0, held.requested - std::exchange(climb.requested, held.requested));
      if (&each != readings_.data()) climb.rise += std::max<Bytes>(0, held.resident - climb.high - asked);
      climb.high = std::max(climb.high, held.resident);
    }
  }
  risers_.clear();
  for (const auto& [key, climb] : climbs) {
    if (climb.rise >= kLeastRise) risers_.push_back(key);
  }
  std::ranges::stable_sort(risers_, std::greater(), [&](const OwnerKey& key) { return climbs[key].rise; });
  risers_.resize(std::min(risers_.size(), kMostRisers));
  std::ranges::sort(risers_, std::less());
}

void OwnerHistory::write_to(const std::vector<std::pair<OwnerKey, Held>>& at_peak, RankTables& tables) const {
  tables.owners.assign(risers_.size(), Owner());
  tables.owner_samples.clear();
  std::vector<Bytes> most(risers_.size());
  for (const Reading& reading : readings_) {
    if (!risers_.empty()) tables.owner_samples.push_back({reading.time_s, std::nullopt, reading.whole});
    for (std::size_t index = 0; index < risers_.size(); ++index) {
      const auto row = reading.account.find(risers_[index]);
      if (row == reading.account.end()) continue;
      const Held& held = row->second;
      tables.owner_samples.push_back({reading.time_s, index, held.resident, held.requested});
      if (held.resident >= most[index]) tables.owners[index] = row_of(row->first, held);
      most[index] = std::max(most[index], held.resident);
    }
  }
  for (const auto& [key, held] : at_peak) {
    const auto index = static_cast<std::size_t>(std::ranges::find(risers_, key) - risers_.begin());
    Owner& row = index < risers_.size() ? tables.owners[index] : tables.owners.emplace_back();
    if (index >= risers_.size() || held.resident > most[index]) row = row_of(key, held);
    row.at_peak = held.resident;
  }
}

}  // namespace memtrace::agent
