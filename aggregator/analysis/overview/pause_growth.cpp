#include "aggregator/analysis/overview/pause_growth.h"

#include <algorithm>
#include <cmath>

#include "aggregator/analysis/overview/resample.h"
#include "aggregator/analysis/sites/estimate.h"

namespace memtrace::analysis {
namespace {

constexpr std::array kResidentKinds{MemoryKind::heap, MemoryKind::mapped};

struct Levels {
  Bytes resident;
  Bytes beyond_recorded;
};

// Medians, since the kernel and the ledger are not read at one instant.
Levels levels_between(const Process& process, const History& resident, double from_s, double to_s) {
  constexpr std::size_t kPoints = 9;
  std::array<Bytes, kPoints> levels{};
  std::array<Bytes, kPoints> beyond{};
  for (std::size_t point = 0; point < kPoints; ++point) {
    const double time_s = std::lerp(from_s, to_s, static_cast<double>(point) / (kPoints - 1));
    beyond[point] = levels[point] = std::max(sample_at(resident, time_s).min, process.facts.baseline);
    for (const MemoryKind kind : kResidentKinds) {
      const auto total = process.series.find({Subject::total, kind});
      if (total != process.series.end()) beyond[point] -= sample_at(total->second, time_s).min;
    }
  }
  std::ranges::sort(levels);
  std::ranges::sort(beyond);
  return {levels[kPoints / 2], beyond[kPoints / 2]};
}

// Between readings that were surely in the pause, so that nothing recorded can mask it.
std::optional<Bytes> rise_within(const History& resident, double from_s, double to_s) {
  auto first = std::ranges::upper_bound(resident.samples, Moment(from_s + resident.step_s), {}, &Sample::time_s);
  if (first == resident.samples.end() || ++first == resident.samples.end() || first->time_s > to_s - resident.step_s)
    return std::nullopt;
  return sample_at(resident, to_s - resident.step_s).min - first->max;
}

}  // namespace

double side_of(const Pause& pause) { return std::max(0.5, pause.to_s / 10); }

Bytes unrecorded_growth(const Rank& rank, const Process& process, const Pause& pause) {
  const bool is_main = &process == &rank.main();
  const auto found = process.series.find({Subject::anonymous});
  if (found == process.series.end() || found->second.samples.empty()) return 0;
  if (!is_main && process.facts.end_s < pause.to_s) return 0;
  const History& resident = found->second;
  const auto& running_s = rank.facts.mpi_at(layout::MpiMoment::init_returned);
  double start_s = running_s ? *running_s + 2 * resident.step_s : -INFINITY;
  if (!is_main) start_s = resident.samples.front().time_s;
  if (start_s > pause.to_s) return 0;

  const double side_s = std::max(side_of(pause), 4 * resident.step_s);
  const double from_s = std::max<double>(pause.from_s, start_s);
  const Levels before = levels_between(process, resident, std::max(from_s - side_s, start_s), from_s);
  const Levels after = levels_between(process, resident, pause.to_s, pause.to_s + side_s);
  Bytes across = std::min(after.resident - before.resident, after.beyond_recorded - before.beyond_recorded);
  if (before.resident == 0) across -= process.facts.own_bytes;
  if (after.beyond_recorded - before.beyond_recorded != after.resident - before.resident)
    across -= peak_of(process, MemoryKind::heap).error;
  return std::max(across, rise_within(resident, from_s, pause.to_s).value_or(across));
}

}  // namespace memtrace::analysis
