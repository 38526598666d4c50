// Every figure by which growth is told from what only looks like it. tests/generated scores them.
#pragma once

#include <algorithm>

#include "aggregator/analysis/leaks/curve.h"

namespace memtrace::analysis {

// Lengths are in cells. "One in n" is of the rise, unless it says otherwise.
struct Thresholds {
  // The run's ends
  std::size_t start_up = kCells / 8;
  std::size_t longest_teardown = kCells / 4;
  double least_teardown = 0.25;            // the part of the rise that it frees
  std::size_t longest_lull = kCells / 10;  // of a steady leak, at the end

  // Survivors
  std::size_t least_periods = 5;
  double least_slowed_samples = 36;  // if it was over twice as fast before
  double least_errors = 2;
  double least_lifetimes = 3;        // the stretch that they are from, over that of the site's other blocks
  double least_quarter_one_in = 12;  // of that stretch
  double least_survivor_pace = 0.8;  // of its second half against its first
  double overdue_gap = 1.5;          // of the longest between two of them
  double quickened = 1.4;            // its present pace over its mean
  double counts_in_run = 40;         // the last count may be so much of the run old, or at most:
  double stalest_s = 10;
  double unaged_pace = 1.2;       // the level's over theirs, if the site has other stacks that leak
  double lifetime_leeway = 1.25;  // a lifetime is rounded up by so much

  // Where the site's other blocks or other ranks show what is usual, less time is enough.
  [[nodiscard]] constexpr double short_length_s(double run_s) const {
    return std::clamp(run_s / 20, 1.5, long_enough_s);
  }
  double control_one_in = 4;  // what such a rank holds, of what the leaking one does

  // What became of it
  double still_held = 0.9;
  int few_steps = 24;
  double long_enough_freed_s = 1200;  // a closing phase is shorter

  // A clean rise
  double step_one_in = 50;  // a smaller step is no rise
  double all_falls_one_in = 4;
  double deepest_fall_one_in = 12;
  double earlier_drift_one_in = 10;
  std::size_t same_burst = 4;  // rises this close belong together
  std::size_t longest_spike = 5;

  // Steady growth
  double least_pace = 0.3;  // of its later part against its earlier: a cache that levels off slows down
  std::size_t late_start = kCells / 2;
  double least_late_pace = 0.6;
  double new_height_one_in = 2;
  std::size_t rising_cells_one_in = 2;  // of its cells; with fewer, it comes in bursts
  double long_enough = kCells / 5.0;
  double long_enough_s = 120;  // if that is less
  double least_length = 8;

  // Growth in bursts
  std::size_t least_bursts = 3;
  std::size_t sure_bursts = 5;
  std::size_t least_span = kCells / 4;
  double largest_burst = 0.8;            // of the rise
  std::size_t longest_burst_one_in = 5;  // of the time
  std::size_t recent_waits = 4;
  std::size_t overdue_percent = 220;  // of the longest recent wait
  std::size_t least_doublings = 4;
  double least_factor = 1.2;  // from one doubling to the next
  double most_factor = 3.2;
  double least_earlier_factor = 0.9;
  double last_doubling_one_in = 6;

  // Growth under noise
  std::size_t windows = 8;
  double leeway_of_rise = 0.05;
  double leeway_of_depth = 0.04;
  double crests_one_in = 2;
  double deepest_noise = 4;  // times the rise

  double sure_errors = 3;  // a rise of this many sampling errors is sure

  // Gradual shrinking
  double quarter_one_in = 16;  // of the fall
  int falling_quarters = 3;
  double fall_over_rises = 2;
  double handover_one_in = 10;  // by how much the giver's fall and the taker's rise may differ

  // Growth among a process's other figures
  double never_freed = 1.3;  // all that it allocated, over the most that it held
  double turns_over = 1.1;
  double replaced_steps_one_in = 8;  // of its level: a scratch block sets small records for ever
  double moved = 0.6;                // the part of the rise that other sites lost meanwhile
  double kernel_one_in = 5;          // after a late start, the kernel must have seen this much of it
};

inline constexpr Thresholds kThresholds;

}  // namespace memtrace::analysis
