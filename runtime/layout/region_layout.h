// The part of a ledger that follows the program's own names: its regions, and its frameworks' labels and caches.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace::layout {

// A name is one of a stack's outermost frames. Its module has the name as its `function`, and one of these as its path.
enum class NameKind : std::uint8_t { region, framework, space, label };
inline constexpr std::array kNamePaths{"[region]", "[framework]", "[space]", "[label]"};

using NameText = std::array<char, 104>;

constexpr std::uint32_t kMaxNames = 1024;
constexpr std::uint32_t kMaxRegionDepth = 32;
constexpr std::uint32_t kMaxCaches = 64;

// What a region's threads have allocated, less what they have freed.
struct RegionSum {
  std::int64_t net;
  double net_variance;
  std::int64_t peak;  // the most that `net` rose by while the region was open
  double peak_variance;
};

// One path of nested regions. Threads write its counts and times without the lock.
struct Region {
  std::int64_t calls;
  std::int64_t ends;
  std::int64_t first_ns;
  std::int64_t began_ns;  // these two are of the latest call
  std::int64_t ended_ns;
  std::array<RegionSum, 3> sums;  // by KindFacts::Home
  std::uint32_t parent;           // counted from 1; 0 for none
  NameText name;
};

struct CacheLevel {
  std::int64_t allocated;
  std::int64_t reserved;
};

// What a framework says of its cache of one device's memory.
struct Cache {
  std::array<char, 16> framework;
  std::array<char, 32> space;
  CacheLevel now;
  CacheLevel most;  // each at its own peak
  CacheLevel at_refusal;
  std::int64_t refusals;
  std::int64_t refused_ns;  // these two are of the latest
  std::int64_t refused_size;
};

}  // namespace memtrace::layout
