#include "agent/history/region_bands.h"

#include <utility>

namespace memtrace::agent {
namespace {

// A region that is called often is timed by the kernel's tick.
constexpr double kKernelTickS = 0.01;

}  // namespace

void RegionBands::add(RegionBand band, std::vector<RegionBand>& bands) {
  std::optional<std::size_t>& latest = seen_[band.region].band;
  if (latest) {
    RegionBand& last = bands[*latest];
    band.from_s = std::max(band.from_s, last.to_s);
    band.to_s = std::max(band.to_s, band.from_s);
    if (band.from_s - last.to_s < std::max(least_gap_s_, band.calls > 1 && last.calls > 1 ? kKernelTickS : 0)) {
      last.to_s = band.to_s;
      last.calls += band.calls;
      return;
    }
  }
  latest = bands.size();
  bands.push_back(band);
}

void RegionBands::follow(std::span<const Calls> regions, double now_s, std::size_t most,
                         std::vector<RegionBand>& bands) {
  seen_.resize(regions.size());
  for (std::size_t index = 0; index < regions.size(); ++index) {
    const Calls& now = regions[index];
    const Calls before = std::exchange(seen_[index].calls, now);
    const std::int64_t fresh = now.count - before.count;
    const double to_s = now.is_open ? now_s : now.ended_s;
    if (const auto latest = seen_[index].band; latest && before.is_open) {
      // Its end is known unless a later call has ended too.
      const double ended_s = fresh == 0 ? to_s : fresh == 1 && now.is_open ? now.ended_s : read_s_;
      bands[*latest].to_s = std::max<double>(bands[*latest].to_s, ended_s);
    }
    if (fresh <= 0) continue;
    const double from_s = before.count == 0 ? now.first_s
                          : fresh == 1      ? std::max(now.began_s, read_s_ - kKernelTickS)
                                            : read_s_;
    add({static_cast<std::int64_t>(index), from_s, std::max(from_s, to_s), fresh}, bands);
  }
  read_s_ = now_s;

  while (bands.size() > most + regions.size()) {
    least_gap_s_ = std::max(2 * least_gap_s_, kKernelTickS);
    for (Seen& region : seen_) region.band.reset();
    for (const RegionBand& band : std::exchange(bands, {})) add(band, bands);
  }
}

}  // namespace memtrace::agent
