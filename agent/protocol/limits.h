// The stream's version, its limits and its pace. Agents and the aggregator must agree on these.
#pragma once

#include <algorithm>
#include <cstdint>

namespace memtrace {

constexpr std::uint32_t kProtocolVersion = 1;
constexpr std::int64_t kMaxMessageBytes = 256 << 20;
constexpr std::size_t kMaxNameBytes = 64 << 10;

// Keeps the aggregator at 200 updates a second, however many ranks there are.
inline double send_period_s(std::int64_t ranks) { return std::max(1.0, static_cast<double>(ranks) / 200); }

// How long the aggregator may be silent, as it is during a commit, before agents fall back on their spools.
inline double patience_s(std::int64_t ranks) { return 5 + 0.02 * static_cast<double>(ranks); }

// Other ranks hang until their launcher learns of a failure. A rank on its own can wait for its file.
inline bool failure_is_urgent(std::int64_t ranks) { return ranks > 1; }

// How many series one process may have. Each takes up to 6 KiB.
inline std::size_t series_budget(std::int64_t ranks) {
  const std::int64_t bytes = std::min<std::int64_t>(1 << 20, (512 << 20) / std::max<std::int64_t>(ranks, 1));
  return std::max<std::int64_t>(bytes / 6144, 8);
}

}  // namespace memtrace
