// Lists of ranks, such as `0,4-7`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memtrace::text {

constexpr int kMaxRanks = 1 << 22;

// Sorted, without repeats. Throws UserError.
std::vector<int> parse_rank_list(std::string_view text);

// Throws UserError, with the first rank that the job does not have.
void require_ranks_below(std::int64_t size, const std::vector<int>& ranks);

// `ranks` is sorted.
std::string format_rank_list(const std::vector<int>& ranks);

// "rank 2" or "ranks 0-3", shortened if long.
std::string ranks_phrase(const std::vector<int>& ranks);

}  // namespace memtrace::text
