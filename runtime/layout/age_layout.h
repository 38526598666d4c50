// What a stack holds by time of birth, and how old its blocks were when they were freed.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace memtrace::layout {

// Since the ledger began. It lasts for 834 days.
using Tick = std::uint32_t;
constexpr int kTickShift = 24;  // of nanoseconds
constexpr double kTickS = (1 << kTickShift) * 1e-9;

constexpr std::uint32_t kMaxAgedStacks = 512;

// Blocks of about one age are a cohort. Each level has cohorts twice as wide as the one before, and takes over its
// oldest, so a cohort spans at most a seventh of its age, however old the process is.
struct Cohort {
  static constexpr std::uint32_t kLevels = 29;
  static constexpr std::uint32_t kRing = 8;  // the first level has twice as many
  static constexpr std::uint32_t kAll = (kLevels + 1) * kRing;

  std::uint32_t level;
  Tick number;  // its first tick, shifted by its level

  static constexpr Cohort of(Tick born, Tick now) {
    std::uint32_t level = 0;
    while ((born >> (level + 1)) + kRing - 1 < now >> (level + 1)) ++level;
    return {level, born >> level};
  }

  [[nodiscard]] constexpr Tick first() const { return number << level; }
  [[nodiscard]] constexpr Tick width() const { return Tick{1} << level; }
  [[nodiscard]] constexpr std::uint32_t place() const {
    return level == 0 ? number % (2 * kRing) : (level + 1) * kRing + number % kRing;
  }

  // Youngest first, up to that level.
  template <typename Visit>
  static constexpr void for_each(Tick now, std::uint32_t levels, Visit visit) {
    for (Tick born = now;;) {
      const Cohort cohort = of(born, now);
      if (cohort.level >= levels) return;
      visit(cohort);
      if (cohort.number == 0) return;
      born = cohort.first() - 1;
    }
  }
};

// Lifetimes are counted in classes, four to each doubling.
constexpr std::uint32_t kLifetimes = 124;
constexpr std::uint32_t lifetime_class(Tick age) {
  const int shift = std::bit_width(age | 7) - 3;
  return 4 * shift + (age >> shift);
}
constexpr std::uint64_t least_lifetime(std::uint32_t of_class) {
  return of_class < 8 ? of_class : std::uint64_t{4 + of_class % 4} << (of_class / 4 - 1);
}

struct Ages {
  std::uint32_t stack;
  Tick since;  // older blocks are in no cohort
  Tick as_of;  // the moment that its cohorts are arranged for
  std::array<std::int64_t, Cohort::kAll> live;
  std::array<float, kLifetimes> freed;  // bytes
  std::uint64_t allocated_at_free = 0;  // the header's count, at its last free
};

}  // namespace memtrace::layout
