// The stream's version, its limits and its pace. Agents and the aggregator must agree on these.
#pragma once

#include <algorithm>
#include <cstdint>

namespace memtrace::protocol {

// Rows go by position, so any change to a table needs a new one. tests/formats has a listing of each.
constexpr std::uint32_t kProtocolVersion = 2;
constexpr std::int64_t kMaxMessageBytes = 256 << 20;
constexpr std::size_t kMaxNameBytes = 64 << 10;

// Beyond this many, a rank's share of history would be of no use, so ranks that are alike share one.
constexpr std::int64_t kMostWholeRanks = 10'000;
inline bool has_outlines(std::int64_t ranks) { return ranks > kMostWholeRanks; }

// Keeps the aggregator at 200 whole updates a second, or 2,000 outlines, however many ranks there are.
inline double send_period_s(std::int64_t ranks) {
  return std::max(
      {1.0, static_cast<double>(std::min(ranks, kMostWholeRanks)) / 200, static_cast<double>(ranks) / 2000});
}

// Between two updates that an alarm brings forward. So a job whose every node fills at once sends ten times as many.
inline double alarm_period_s(std::int64_t ranks) { return send_period_s(ranks) / 10; }

// How long the aggregator may be silent, as it is during a commit, before agents fall back on their spools.
inline double silence_timeout_s(std::int64_t ranks) {
  return 5 + std::min(0.02 * static_cast<double>(ranks), 4 * send_period_s(ranks));
}

// Other ranks hang until their launcher learns of a failure. A rank on its own can wait for its file.
inline bool failure_is_urgent(std::int64_t ranks) { return ranks > 1; }

// How much history one process may keep.
struct HistoryBudget {
  std::size_t series = 170;
  int buckets = 256;
  std::size_t stacks = SIZE_MAX;  // the smaller ones are summed
};

// A rank has 1 MiB, or its share of 512 MiB or of the user's limit on the job's data.
inline HistoryBudget history_budget(std::int64_t ranks, std::int64_t data_limit = 0) {
  constexpr std::int64_t kFullBudget = 1 << 20;
  const std::int64_t for_job =
      data_limit > 0 ? std::min<std::int64_t>(data_limit, 512 * kFullBudget) : 512 * kFullBudget;
  const std::int64_t bytes = for_job / std::clamp<std::int64_t>(ranks, 1, kMostWholeRanks);
  if (bytes >= kFullBudget) return {};
  const int buckets = bytes >= 128 << 10 ? 256 : bytes >= 32 << 10 ? 128 : 64;
  return {.series = static_cast<std::size_t>(std::max<std::int64_t>(bytes / 2 / (24 * buckets), 8)),
          .buckets = buckets,
          .stacks = static_cast<std::size_t>(std::max<std::int64_t>(bytes / 352, 32))};
}

}  // namespace memtrace::protocol
