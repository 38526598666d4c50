// The rows of tables.h that are about a program's phases and its frameworks.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

// One path of nested regions. A `peak` is the most that it added while open, and a `net` is what it left behind.
struct Region {
  static constexpr const char* kTable = "regions";
  static constexpr Summing kSumming{Summing::by_columns};
  static constexpr char kSeparator = '\n';
  std::string path{};  // the names, outermost first
  std::int64_t calls = 0;
  std::int64_t open = 0;  // the calls that have not ended
  Bytes peak = 0;
  double peak_variance = 0;
  Bytes net = 0;
  double net_variance = 0;
  Bytes device_peak = 0;
  Bytes device_net = 0;
  Bytes pool_peak = 0;
  Bytes pool_net = 0;
  bool operator==(const Region&) const = default;
  void columns(auto column) {
    column("path", path, Sum::key);
    column("calls", calls, Sum::add);
    column("open", open, Sum::zero);
    column("peak", peak, kBytes, Sum::most);
    column("peak_variance", peak_variance, kBytesSquared, Sum::most);
    column("net", net, kBytes, Sum::zero);
    column("net_variance", net_variance, kBytesSquared, Sum::zero);
    column("device_peak", device_peak, kBytes, Sum::most);
    column("device_net", device_net, kBytes, Sum::zero);
    column("pool_peak", pool_peak, kBytes, Sum::most);
    column("pool_net", pool_net, kBytes, Sum::zero);
  }
};

// A stretch of time with one call of a region, or with several that lie close together.
struct RegionBand {
  static constexpr const char* kTable = "region_bands";
  static constexpr Summing kSumming{Summing::dropped};
  std::int64_t region = 0;  // counted within its process
  Moment from_s{};
  Moment to_s{};
  std::int64_t calls = 0;
  bool operator==(const RegionBand&) const = default;
  void columns(auto column) {
    column("region", region);
    column("from_s", from_s);
    column("to_s", to_s);
    column("calls", calls);
  }
};

// The allocation that brought one kind of memory to within a percent of its peak.
struct PeakCall {
  static constexpr const char* kTable = "peak_calls";
  static constexpr Summing kSumming{Summing::of_largest};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Moment time_s{};
  bool operator==(const PeakCall&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("time_s", time_s);
  }
};

// What a framework says of its cache of one device's memory. The `refused` columns are of its latest refusal.
struct FrameworkCache {
  static constexpr const char* kTable = "framework_caches";
  static constexpr Summing kSumming{Summing::of_latest};
  std::string framework{};
  std::string space{};
  Bytes allocated = 0;
  Bytes reserved = 0;
  Bytes peak_allocated = 0;
  Bytes peak_reserved = 0;
  std::int64_t refusals = 0;
  std::optional<Moment> refused_s{};
  Bytes refused_size = 0;
  Bytes refused_allocated = 0;
  Bytes refused_reserved = 0;
  bool operator==(const FrameworkCache&) const = default;
  void columns(auto column) {
    column("framework", framework);
    column("space", space);
    column("allocated", allocated, kBytes);
    column("reserved", reserved, kBytes);
    column("peak_allocated", peak_allocated, kBytes);
    column("peak_reserved", peak_reserved, kBytes);
    column("refusals", refusals);
    column("refused_s", refused_s);
    column("refused_size", refused_size, kBytes);
    column("refused_allocated", refused_allocated, kBytes);
    column("refused_reserved", refused_reserved, kBytes);
  }
};

}  // namespace memtrace
