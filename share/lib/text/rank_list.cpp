#include "share/lib/text/rank_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::text {
namespace {

// At a comma, or at blanks between two numbers, as `seq` prints them.
std::size_t end_of_item(std::string_view text) {
  constexpr const char* kBlanks = " \t\r\n";
  const auto is_digit = [text](std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ',') return at;
    if (at > 0 && is_digit(at - 1) && !is_digit(at) && is_digit(text.find_first_not_of(kBlanks, at))) return at;
  }
  return text.size();
}

}  // namespace

std::vector<int> parse_rank_list(std::string_view text) {
  const auto refuse = [text] {
    return UserError(fmt::format("'{}' is not a list of ranks", printable(text)),
                     fmt::format("write it like 0,4-7, with ranks below {}", kMaxRanks));
  };
  std::string_view rest = trimmed(text);
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);

  std::vector<std::pair<int, int>> spans;
  while (!rest.empty()) {
    const std::string_view item = rest.substr(0, end_of_item(rest));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    const std::size_t dash = item.find('-');
    const auto first = to_integer(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : to_integer(item.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxRanks) throw refuse();
    spans.emplace_back(*first, *last);
  }
  if (spans.empty()) throw refuse();

  std::ranges::sort(spans);
  std::vector<int> ranks;
  for (const auto& [first, last] : spans) {
    for (int rank = ranks.empty() ? first : std::max(first, ranks.back() + 1); rank <= last; ++rank) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

void require_ranks_below(std::int64_t size, const std::vector<int>& ranks) {
  const auto unknown = std::ranges::lower_bound(ranks, size);
  if (unknown == ranks.end()) return;
  throw UserError(fmt::format("--ranks: the job has no rank {}", *unknown),
                  fmt::format("choose from 0 to {}", size - 1));
}

std::string format_rank_list(const std::vector<int>& ranks) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
  }
  return text;
}

std::string ranks_phrase(const std::vector<int>& ranks) {
  constexpr std::size_t kLongest = 40;
  std::string list = format_rank_list(ranks);
  if (list.size() > kLongest)
    list = fmt::format("{},... ({} in all)", list.substr(0, list.rfind(',', kLongest)), ranks.size());
  return (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

}  // namespace memtrace::text
