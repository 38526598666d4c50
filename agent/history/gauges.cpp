#include "agent/history/gauges.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace memtrace::agent {
namespace {

constexpr std::size_t kMaxGauges = 512;
constexpr double kBinsPerE = 100;  // so a percentile is within half a percent

double percentile_98(const std::map<int, std::int64_t>& histogram) {
  std::int64_t count = 0;
  for (const auto& [bin, readings] : histogram) count += readings;
  double index = std::ceil(0.98 * static_cast<double>(count - 1));
  for (const auto& [bin, readings] : histogram) {
    index -= static_cast<double>(readings);
    if (index < 0) return std::exp(bin / kBinsPerE);
  }
  return 0;
}

}  // namespace

void Gauges::Bucket::add(const Bucket& other) {
  if (other.weight == 0) return;
  *this = weight == 0
              ? other
              : Bucket{std::min(min, other.min), std::max(max, other.max), sum + other.sum, weight + other.weight};
}

Gauges::Entry* Gauges::entry_of(const GaugeName& name, double now_s, bool& is_new) {
  // Gauges are read in the same order each time, so the search begins after the last one found.
  for (std::size_t step = 0; step < entries_.size(); ++step) {
    Entry& entry = entries_[++last_found_ % entries_.size()];
    if (entry.facts.name == name.name && entry.facts.subject == name.subject) return &entry;
  }
  is_new = true;
  if (entries_.size() == kMaxGauges) return nullptr;
  if (entries_.empty()) origin_s_ = now_s;
  entries_.emplace_back().facts = {std::string(name.name), std::string(name.subject), std::string(name.unit), now_s,
                                   now_s};
  return &entries_.back();
}

void Gauges::add(Entry& entry, double now_s, double value) {
  while (now_s - origin_s_ >= step_s_ * static_cast<double>(buckets_)) {
    step_s_ *= 2;
    for (Entry& each : entries_) {
      std::vector<Bucket> merged((each.buckets.size() + 1) / 2);
      for (std::size_t index = 0; index < each.buckets.size(); ++index) merged[index / 2].add(each.buckets[index]);
      each.buckets = std::move(merged);
    }
  }
  const double weight = std::max(now_s - entry.facts.to_s, 1e-9);
  const Bucket reading{value, value, value * weight, weight};
  const auto index = static_cast<std::size_t>(std::max(0.0, now_s - weight / 2 - origin_s_) / step_s_);
  if (index >= entry.buckets.size()) entry.buckets.resize(index + 1);
  entry.buckets[index].add(reading);
  entry.whole.add(reading);
  if (value > 0) ++entry.histogram[static_cast<int>(std::lround(std::log(value) * kBinsPerE))];
  entry.facts.to_s = now_s;
  entry.facts.last = value;
  ++entry.facts.count;
}

void Gauges::observe(const GaugeName& name, double now_s, double value) {
  bool is_new = false;
  if (Entry* entry = entry_of(name, now_s, is_new)) add(*entry, now_s, value);
}

void Gauges::count(const GaugeName& name, double now_s, double total) {
  bool is_new = false;
  Entry* entry = entry_of(name, now_s, is_new);
  if (entry == nullptr || (!is_new && now_s <= entry->facts.to_s)) return;
  if (!is_new) add(*entry, now_s, std::max(total - entry->total, 0.0) / (now_s - entry->facts.to_s));
  entry->total = total;
}

void Gauges::write_to(RankTables& tables) const {
  tables.gauges.clear();
  tables.gauge_samples.clear();
  for (const Entry& entry : entries_) {
    Gauge& gauge = tables.gauges.emplace_back(entry.facts);
    if (gauge.count == 0) continue;
    gauge.mean = entry.whole.sum / entry.whole.weight;
    gauge.min = entry.whole.min;
    gauge.max = entry.whole.max;
    gauge.p98 = std::min(percentile_98(entry.histogram), gauge.max);
  }
  // In order of time, so that only the last rows change from one update to the next.
  std::vector<const Bucket*> last(entries_.size());
  for (std::size_t index = 0; index < buckets_; ++index) {
    for (std::size_t gauge = 0; gauge < entries_.size(); ++gauge) {
      const std::vector<Bucket>& buckets = entries_[gauge].buckets;
      if (index >= buckets.size() || buckets[index].weight == 0) continue;
      const Bucket& bucket = buckets[index];
      const Bucket* before = std::exchange(last[gauge], &bucket);
      if (before != nullptr && before->min == bucket.max && before->max == bucket.min) continue;
      tables.gauge_samples.push_back({static_cast<std::int64_t>(gauge),
                                      origin_s_ + static_cast<double>(index) * step_s_, bucket.min,
                                      bucket.sum / bucket.weight, bucket.max});
    }
  }
}

}  // namespace memtrace::agent
