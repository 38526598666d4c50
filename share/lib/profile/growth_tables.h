// The evidence of growth that a series is too coarse for: the ages of blocks, and the recent past in detail.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

// How long a stack's blocks live: the age from which at least four fifths of its bytes are still there.
struct Lifetime {
  static constexpr const char* kTable = "lifetimes";
  static constexpr Summing kSumming{Summing::dropped};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Duration lifetime_s{};
  bool operator==(const Lifetime&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("lifetime_s", lifetime_s);
  }
};

// Blocks that a stack made in one period, and that had outlived its lifetime when they were counted.
struct Survivors {
  static constexpr const char* kTable = "survivors";
  static constexpr Summing kSumming{Summing::dropped};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Moment counted_s{};
  Duration lifetime_s{};
  bool were_freed = false;  // since that count, which was the stack's highest
  Moment from_s{};
  Moment to_s{};
  Bytes live = 0;
  double live_variance = 0;
  double live_blocks = 0;
  Bytes allocated_since = 0;  // by the whole process, since they were freed
  bool operator==(const Survivors&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("counted_s", counted_s);
    column("lifetime_s", lifetime_s);
    column("were_freed", were_freed);
    column("from_s", from_s);
    column("to_s", to_s);
    column("live", live, kBytes);
    column("live_variance", live_variance, kBytesSquared);
    column("live_blocks", live_blocks);
    column("allocated_since", allocated_since, kBytes);
  }
};

// The least that a stack held from one moment to its next, since it lately began to reach new heights.
struct ClimbLevel {
  static constexpr const char* kTable = "climbs";
  static constexpr Summing kSumming{Summing::dropped};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Moment time_s{};
  Bytes live = 0;
  bool operator==(const ClimbLevel&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("time_s", time_s);
    column("live", live, kBytes);
  }
};

}  // namespace memtrace
